use std::time::Duration;

use superstep::testing::processes;
use superstep::{Error, join_window};

use crate::pattern;

/// Around the limits of copying, the read buffer, a frame and the credit.
const LENGTHS: [usize; 14] = [
    0,
    1,
    2048,
    2049,
    16_343,
    16_344,
    16_345,
    20_500,
    262_144,
    262_145,
    700_001,
    2 << 20,
    2_200_000,
    9_000_001,
];

#[test]
fn every_length_arrives_intact_in_every_way() {
    processes(3, async |bsp| {
        for (to, from) in [(bsp.next(), bsp.previous()), (bsp.rank(), bsp.rank())] {
            for length in LENGTHS {
                let (sent, expected) = (pattern(bsp.rank(), length), pattern(from, length));
                let mut borrowed = vec![0u8; length];
                tokio::try_join!(bsp.send(to, 1, &sent), bsp.recv_into(from, 1, &mut borrowed))?;
                let ((), owned) =
                    tokio::try_join!(bsp.send_rendezvous(to, 2, &sent), bsp.recv(from, 2))?;
                assert!(borrowed == expected && owned.bytes() == expected, "{length} bytes");
            }
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn long_and_short_messages_keep_their_order() {
    processes(2, async |bsp| {
        let messages: Vec<Vec<u8>> = LENGTHS
            .iter()
            .rev()
            .chain(&LENGTHS)
            .enumerate()
            .map(|(index, &length)| pattern(index, length))
            .collect();
        if bsp.rank() == 0 {
            return join_window(usize::MAX, messages.iter().map(|message| bsp.send(1, 0, message)))
                .await;
        }
        for message in &messages {
            assert!(bsp.recv(None, None).await?.bytes() == message);
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn receives_choose_by_source_and_tag() {
    let seen = processes(3, async |bsp| {
        if bsp.rank() > 0 {
            for tag in [5, 6, 7] {
                bsp.send(0, tag, &[10 * bsp.rank() as u32 + tag]).await?;
            }
            return Ok(vec![]);
        }
        let mut seen = vec![];
        for (from, tag) in [
            (Some(2), Some(7)),
            (Some(1), Some(6)),
            (Some(2), None),
            (None, Some(6)),
            (None, Some(7)),
            (None, None),
        ] {
            let message = bsp.recv(from, tag).await?;
            seen.push((message.source(), message.tag(), message.to_vec::<u32>()?[0]));
        }
        Ok(seen)
    });
    assert_eq!(
        seen.unwrap()[0],
        [(2, 7, 27), (1, 6, 16), (2, 5, 25), (2, 6, 26), (1, 7, 17), (1, 5, 15)]
    );
}

#[test]
fn a_probe_tells_source_tag_and_length_and_consumes_nothing() {
    processes(2, async |bsp| {
        assert_eq!(bsp.probe(None, None).await?, None);
        assert!(!bsp.host_name().is_empty());
        bsp.sync().await?;
        if bsp.rank() == 1 {
            return bsp.send(0, 9, &pattern(0, 5_000_000)).await;
        }
        while bsp.probe(None, None).await?.is_none() {}
        let envelope = bsp.probe(1, 9).await?.unwrap();
        assert_eq!((envelope.source, envelope.tag, envelope.length), (1, 9, 5_000_000));
        assert_eq!(bsp.probe(1, 8).await?, None);
        assert!(bsp.recv(1, 9).await?.bytes() == pattern(0, 5_000_000));
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_rendezvous_waits_for_its_receive_and_a_send_does_not() {
    processes(2, async |bsp| {
        if bsp.rank() == 0 {
            bsp.send(1, 0, &[1u8]).await?;
            let team = bsp.comm().clone();
            let rendezvous = bsp.spawn(async move { team.send_rendezvous(1, 0, &[2u8]).await });
            bsp.sync().await?;
            assert!(!rendezvous.is_finished());
            bsp.sync().await?;
            return rendezvous.await;
        }
        bsp.sync().await?;
        bsp.sync().await?;
        assert_eq!([bsp.recv(0, 0).await?.bytes(), bsp.recv(0, 0).await?.bytes()], [[1], [2]]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_message_passes_others_that_have_used_up_the_credit() {
    processes(2, async |bsp| {
        if bsp.rank() == 0 {
            let requests: Vec<_> =
                (0..80).map(|index| bsp.start_send(1, 0, pattern(index, 100_000))).collect();
            bsp.send(1, 1, &pattern(99, 100_000)).await?;
            return join_window(1, requests).await;
        }
        assert!(bsp.recv(0, 1).await?.bytes() == pattern(99, 100_000));
        for index in 0..80 {
            assert!(bsp.recv(0, 0).await?.bytes() == pattern(index, 100_000));
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn posted_messages_all_arrive_in_order_though_the_sender_is_done() {
    processes(3, async |bsp| {
        for index in 0..3000 {
            match bsp.rank() {
                0 => {
                    for source in [1, 2] {
                        assert_eq!(bsp.recv(source, 0).await?.to_vec::<u32>()?[999], index);
                    }
                }
                _ => bsp.post(0, 0, vec![index; 1000]).await?,
            }
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_request_goes_on_while_the_thread_is_blocked() {
    processes(2, async |bsp| {
        if bsp.rank() == 1 {
            let message = bsp.recv(0, 0).await?;
            return bsp.send(0, 0, message.bytes()).await;
        }
        let (team, (done, is_done)) = (bsp.comm().clone(), std::sync::mpsc::channel());
        let _detached = bsp.spawn(async move {
            team.send(1, 0, &pattern(0, 9_000_000)).await.unwrap();
            done.send(team.recv(1, 0).await.unwrap()).unwrap();
        });
        assert!(
            is_done.recv_timeout(Duration::from_secs(50)).unwrap().bytes() == pattern(0, 9_000_000)
        );
        Ok(())
    })
    .unwrap();
}

#[test]
fn other_tasks_and_threads_can_use_the_team() {
    processes(2, async |bsp| {
        let exchange = |team: superstep::Comm, tag| async move {
            let (sent, mut received) = (pattern(team.rank(), 3_000_000), vec![0u8; 3_000_000]);
            tokio::try_join!(
                team.send(team.next(), tag, &sent),
                team.recv_into(team.next(), tag, &mut received)
            )?;
            Ok::<_, Error>(received == pattern(team.next(), 3_000_000))
        };
        assert!(tokio::spawn(exchange(bsp.comm().clone(), 0)).await.unwrap()?);
        let elsewhere = exchange(bsp.comm().clone(), 1);
        let thread = std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(elsewhere)
        });
        assert!(thread.join().unwrap()?);
        Ok(())
    })
    .unwrap();
}

#[test]
fn duplicates_of_a_team_share_no_message() {
    processes(2, async |bsp| {
        let teams =
            [bsp.comm().clone(), bsp.duplicate(), bsp.duplicate(), bsp.among(&[1, 0]).duplicate()];
        for (index, team) in teams.iter().enumerate() {
            team.send(team.next(), 0, &[index]).await?;
        }
        for (index, team) in teams.iter().enumerate().rev() {
            let message = team.recv(None, None).await?;
            assert_eq!((message.source(), message.to_vec::<usize>()?), (team.next(), vec![index]));
        }
        Ok(())
    })
    .unwrap();
}
