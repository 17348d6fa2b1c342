//! The byte-level API of the faces.
#![allow(unsafe_code)]

use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use superstep::testing::{Processes, processes, simulated};
use superstep::{Bsp, Comm, Error, Result};
use superstep_runtime::raw::{self, Completion, RawRequest, SendMode};

use crate::pattern;

// The tests keep each buffer, and leave it alone, until its request has ended.

fn send(team: &Comm, to: usize, tag: u32, bytes: &[u8]) -> Result<RawRequest> {
    unsafe { raw::post_send(team, "face_send", to, tag, bytes.into(), SendMode::Eager) }
}

fn rendezvous(team: &Comm, to: usize, tag: u32, bytes: &[u8]) -> Result<RawRequest> {
    unsafe { raw::post_send(team, "face_ssend", to, tag, bytes.into(), SendMode::Rendezvous) }
}

fn receive(
    team: &Comm,
    from: Option<usize>,
    tag: Option<u32>,
    into: &mut [u8],
) -> Result<RawRequest> {
    unsafe { raw::post_receive(team, "face_recv", from, tag, into.into()) }
}

async fn exchange_every_length(bsp: &mut Bsp) -> Result<()> {
    // Reversed, so that a rank of the team is not that of the job.
    let team = bsp.among(&[2, 1, 0]).duplicate();
    for (to, from) in [(team.next(), team.previous()), (team.rank(), team.rank())] {
        for length in [0, 1, 2049, 20_500, 262_145, 2_200_000] {
            for room in [length, length + 100, length / 2] {
                let (sent, mut buffer) = (pattern(team.rank(), length), vec![0xee; room + 8]);
                let sending = send(&team, to, length as u32, &sent)?;
                let completion =
                    receive(&team, None, Some(length as u32), &mut buffer[..room])?.await?;
                assert_eq!(sending.await?, Completion::Sent);
                let (Completion::Received(envelope) | Completion::Truncated(envelope)) = completion
                else {
                    panic!("{completion:?}");
                };
                assert_eq!(completion == Completion::Truncated(envelope), room < length);
                assert_eq!(
                    (envelope.source, envelope.tag, envelope.length),
                    (from, length as u32, length)
                );
                let (kept, rest) = buffer.split_at(room.min(length));
                assert!(kept == pattern(from, kept.len()) && rest.iter().all(|&byte| byte == 0xee));
            }
        }
        bsp.sync().await?;
    }
    Ok(())
}

#[test]
fn receives_may_be_short_or_truncated_on_any_network() {
    processes(3, exchange_every_length).unwrap();
    simulated(3, exchange_every_length).unwrap();
}

#[test]
fn a_request_that_is_never_polled_moves_while_the_rank_waits_for_another() {
    processes(2, async |bsp| {
        let (sent, mut buffer) = (pattern(bsp.rank(), 9_000_000), vec![0; 9_000_000]);
        let mut receiving = receive(bsp, Some(bsp.next()), None, &mut buffer)?;
        unsafe { send(bsp, bsp.next(), 0, &sent)?.detach() };
        while receiving.test()?.is_none() {}
        bsp.sync().await?;
        assert!(buffer == pattern(bsp.next(), 9_000_000));
        Ok(())
    })
    .unwrap();
}

#[test]
fn requests_move_in_the_background_if_asked() {
    processes(2, async |bsp| {
        let data = pattern(0, 9_000_000);
        if bsp.rank() == 1 {
            assert!(bsp.recv(0, 0).await?.bytes() == data);
            return Ok(std::fs::write(flag_path(), "")?);
        }
        let sending = send(bsp, 1, 0, &data)?;
        raw::progress_in_background(bsp);
        while std::fs::remove_file(flag_path()).is_err() {
            std::thread::sleep(Duration::from_millis(5));
        }
        sending.wait().map(drop)
    })
    .unwrap();
}

/// The same in all ranks of one test.
fn flag_path() -> String {
    format!("{}/received-{}", env!("CARGO_TARGET_TMPDIR"), std::os::unix::process::parent_id())
}

#[test]
fn cancelling_loses_nothing_and_leaves_the_team_sound() {
    processes(2, async |bsp| {
        let (peer, mut buffer) = (bsp.next(), [0; 4]);
        let mut requests =
            [receive(bsp, None, Some(1), &mut buffer)?, rendezvous(bsp, peer, 2, b"none")?];
        for request in &mut requests {
            assert_eq!(request.test()?, None);
            request.cancel();
        }
        for request in requests {
            assert_eq!(request.wait()?, Completion::Cancelled);
        }
        // Any sooner, the wildcard could match the send that the peer is about to cancel.
        bsp.sync().await?;
        drop(receive(bsp, None, None, &mut buffer)?);
        bsp.sync().await?;

        let sending = send(bsp, peer, 1, b"real")?;
        raw::wait_for_message(bsp, "face_probe", None, None).await?;
        let mut matched = receive(bsp, None, None, &mut buffer)?;
        matched.cancel();
        assert!(matches!(matched.wait()?, Completion::Received(_)));
        assert_eq!((&buffer, sending.wait()?), (b"real", Completion::Sent));
        Ok(())
    })
    .unwrap();
}

#[test]
fn dropping_a_pending_send_poisons_the_team() {
    let errors = simulated(2, async |bsp| {
        let team = bsp.duplicate();
        drop(rendezvous(&team, team.next(), 0, b"lost")?);
        Ok(send(&team, 0, 0, b"").err())
    });
    for error in errors.unwrap() {
        assert!(
            matches!(&error, Some(Error::Poisoned(why)) if why.cause.contains("face_ssend at"))
        );
    }
}

#[test]
fn the_first_request_to_end_is_given_whatever_its_team() {
    processes(2, async |bsp| {
        let teams = [bsp.duplicate(), bsp.duplicate(), bsp.duplicate()];
        let mut buffers = [[0; 1]; 3];
        if bsp.rank() == 1 {
            for index in [2, 0, 1] {
                teams[index].send(0, 0, &[index as u8]).await?;
                bsp.recv(0, 0).await?;
            }
            return Ok(());
        }
        let post = |(team, buffer): (&Comm, &mut [u8; 1])| receive(team, None, None, buffer);
        let mut requests = teams.iter().zip(&mut buffers).map(post).collect::<Result<Vec<_>>>()?;
        for expected in [2, 0, 0] {
            let (index, completion) = raw::block_on(bsp, raw::wait_for_any(&mut requests));
            assert_eq!((index, requests.remove(index).wait()), (expected, completion));
            bsp.send::<u8>(1, 0, &[]).await?;
        }
        assert_eq!(buffers, [[0], [1], [2]]);
        Ok(())
    })
    .unwrap();
}

/// Each thread claims a message of unknown length from anyone, and answers on the tag that it has.
#[test]
fn any_number_of_threads_may_block_at_once() {
    const THREADS: u32 = 24;
    const ROUNDS: u32 = 40;
    let serve = |team: &Comm, _| {
        let claimed = raw::block_on(team, raw::wait_and_claim(team, "face_mprobe", None, None))?;
        let envelope = claimed.envelope();
        let mut buffer = vec![0; envelope.length];
        unsafe { claimed.receive((&mut buffer[..]).into())? }.wait()?;
        send(team, envelope.source, envelope.tag, &buffer)?.wait().map(drop)
    };
    let ask = |team: &Comm, (thread, round): (u32, u32)| {
        let question = pattern(thread as usize, (round * round * thread) as usize);
        let mut answer = vec![0; question.len()];
        let answering = receive(team, Some(0), Some(thread), &mut answer)?;
        send(team, 0, thread, &question)?.wait()?;
        answering.wait()?;
        assert!(answer == question);
        Ok(())
    };
    for mode in ["spin", "sleep"] {
        let job = Processes::new(2).setting("BSP_WAIT", mode).run(async |bsp| {
            let team = bsp.comm();
            let step: &(dyn Fn(&Comm, _) -> Result<()> + Sync) =
                if team.rank() == 0 { &serve } else { &ask };
            std::thread::scope(|scope| {
                let work =
                    |thread| move || (0..ROUNDS).try_for_each(|round| step(team, (thread, round)));
                let threads: Vec<_> =
                    (0..THREADS).map(|thread| scope.spawn(work(thread))).collect();
                threads.into_iter().try_for_each(|thread| thread.join().unwrap())
            })
        });
        assert_eq!(job, Ok(vec![(); 2]), "{mode}");
    }
}

#[test]
fn a_deadlock_of_several_blocked_threads_is_proved_and_has_the_faces_names() {
    let outcome = processes(2, async |bsp| {
        let team = bsp.comm();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                raw::block_on(team, raw::wait_for_message(team, "face_probe", None, Some(4)))
            });
            scope.spawn(|| rendezvous(team, team.next(), 5, b"x")?.wait());
            receive(team, Some(team.next()), Some(6), &mut [])?.wait().map(drop)
        })
    });
    let Err(Error::Deadlock(report)) = outcome else { panic!("{outcome:?}") };
    for call in
        ["in face_probe at", "in face_ssend at", "in face_recv at", "wait for any rank (tag 4)"]
    {
        assert!(report.cause.contains(call), "{report}");
    }
}

/// As a signal handler in Python may.
#[test]
fn the_check_for_an_interruption_may_itself_wait_for_a_message() {
    let job = Processes::new(2).setting("BSP_WAIT", "sleep").run(async |bsp| {
        if bsp.rank() == 1 {
            receive(bsp, Some(0), Some(1), &mut [])?.wait()?;
            return send(bsp, 0, 2, &[])?.wait().map(drop);
        }
        let exchange = || {
            send(bsp, 1, 1, &[])?.wait()?;
            receive(bsp, Some(1), Some(2), &mut [])?.wait()
        };
        let never = pin!(receive(bsp, Some(1), Some(3), &mut [])?);
        assert!(raw::block_until(bsp, never, || exchange().is_ok()).is_none());
        Ok(())
    });
    job.unwrap();
}

#[test]
fn a_wait_can_be_interrupted_and_resumed() {
    processes(1, async |bsp| {
        let (mut buffer, asked) = ([0; 2], AtomicU32::new(0));
        let mut receiving = pin!(receive(bsp, None, None, &mut buffer)?);
        assert!(
            raw::block_until(bsp, receiving.as_mut(), || asked.fetch_add(1, Relaxed) == 3)
                .is_none()
        );
        send(bsp, 0, 0, b"ok")?.wait()?;
        assert!(raw::block_until(bsp, receiving, || false).is_some_and(|ended| ended.is_ok()));
        assert_eq!(&buffer, b"ok");
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_bad_rank_is_an_error_with_the_faces_name() {
    let errors = simulated(1, async |bsp| {
        let probed = raw::probe(bsp, "face_iprobe", Some(1), None).unwrap_err();
        let claimed = raw::claim(bsp, "face_improbe", None, None)?.is_none();
        Ok((send(bsp, 3, 0, b"").err().unwrap().to_string(), probed.to_string(), claimed))
    });
    let (sent, probed, is_nothing_claimed) = errors.unwrap().remove(0);
    assert!(sent.contains("face_send at") && sent.contains("there is no rank 3"), "{sent}");
    assert!(probed.contains("face_iprobe at") && is_nothing_claimed, "{probed}");
}

/// The tables grow in the first round. After it, no order of posting and arriving allocates.
#[test]
fn a_posted_and_completed_request_allocates_nothing() {
    const BATCH: usize = 50;
    for mode in ["spin", "sleep"] {
        let allocations = Processes::new(2).setting("BSP_WAIT", mode).run(async |bsp| {
            let (team, peer) = (bsp.comm().clone(), bsp.next());
            let (data, mut buffers) = (vec![7; 20_000], vec![vec![0; 20_000]; BATCH]);
            let mut requests = Vec::with_capacity(2 * BATCH);
            let meet = || {
                let receiving = receive(&team, Some(peer), Some(99), &mut [])?;
                send(&team, peer, 99, &[])?.wait().and(receiving.wait())
            };
            let mut round = || {
                for (length, is_receive_first) in [(8, false), (8, true), (20_000, true)] {
                    for phase in [is_receive_first, !is_receive_first] {
                        for (tag, buffer) in (0..BATCH as u32).zip(&mut buffers) {
                            let from = (tag % 2 == 0).then_some(peer);
                            requests.push(match phase {
                                true => receive(&team, from, Some(BATCH as u32 - 1 - tag), buffer)?,
                                false if tag == 3 => rendezvous(&team, peer, tag, &data[..length])?,
                                false => send(&team, peer, tag, &data[..length])?,
                            });
                        }
                        meet()?;
                    }
                    requests.drain(..).try_for_each(|request| request.wait().map(drop))?;
                }
                Ok::<(), Error>(())
            };
            // A table's last growth may depend on timing, so the quietest round counts.
            let count = |_| allocation_counter::measure(|| round().unwrap()).count_total;
            Ok((0..12).map(count).min())
        });
        assert_eq!(allocations, Ok(vec![Some(0); 2]), "{mode}");
    }
}
