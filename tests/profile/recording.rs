//! What a profile says of a job whose every byte and, in simulation, every moment is known.

use std::collections::HashMap;
use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::Simulated;
use superstep::{Error, Result};

use crate::trace::{BANDWIDTH, LATENCY, Trace, names, number};

const MILLISECOND: Duration = Duration::from_millis(1);

/// Rank r computes for r + 1 ms and puts 50,000 (r + 1) + 8 bytes to the next rank. It gets 24 bytes
/// from the one after that, and puts 8 to itself. Then rank 0 broadcasts 1,000 bytes.
async fn two_steps(bsp: &mut Bsp) -> Result<()> {
    let (rank, area) = (bsp.rank(), bsp.register(vec![0u8; 200_000]));
    bsp.label("halo");
    bsp.compute(MILLISECOND * (rank as u32 + 1)).await;
    bsp.put(bsp.next(), area, 100, &vec![1; 50_000 * (rank + 1)]);
    bsp.put(bsp.next(), area, 0, &[2; 8]);
    bsp.put(rank, area, 8, &[3; 8]);
    let _ticket = bsp.get(bsp.previous(), area, 0..24);
    bsp.sync().await?;
    bsp.label("");
    bsp.using("naive_bcast").bcast(0, &mut [0u8; 1000]).await
}

fn check_two_steps(trace: &Trace) {
    for rank in 0..3 {
        let (steps, collectives) = (trace.of(rank, "superstep"), trace.of(rank, "collective"));
        assert_eq!((names(&steps), names(&collectives)), (vec!["sync", "finish"], vec!["bcast"]));
        let put_by = |rank: usize| 50_000 * (rank % 3 + 1) + 8;
        let (sync, bcast) = (&steps[0]["args"], &collectives[0]["args"]);
        assert_eq!(sync["bytes_out"], put_by(rank) + 24);
        assert_eq!(sync["bytes_in"], put_by(rank + 2) + 24);
        assert_eq!((sync["label"].as_str(), bcast["label"].as_str()), (Some("halo"), None));
        assert_eq!([&sync["superstep"], &bcast["superstep"]], [0, 1]);
        assert_eq!(bcast["bytes_in"], if rank == 0 { 0 } else { 1000 });
    }
    let matrix = [0, 1, 2].map(|from| [0, 1, 2].map(|to| trace.bytes_sent(from, to)));
    assert_eq!(matrix, [[0, 51_032, 1000], [0, 0, 100_032], [150_032, 0, 0]]);
}

/// Perfetto drops slices that overlap on one track.
fn check_tracks(trace: &Trace) {
    let mut ends = HashMap::new();
    for event in trace.events().iter().filter(|event| event["ph"] == "X") {
        let (start, track) = (number(&event["ts"]), (event["pid"].clone(), event["tid"].clone()));
        let previous_end = ends.insert(track, start + number(&event["dur"])).unwrap_or(0.0);
        assert!(start > previous_end - 1e-4, "{event} starts before {previous_end}");
        assert!(event["tid"] != 0 || start < previous_end + 1e-4, "a gap before {event}");
    }
}

#[test]
fn real_processes_record_exact_bytes() {
    let trace = Trace::new();
    trace.processes(3).run(two_steps).unwrap();
    check_two_steps(&trace);
    check_tracks(&trace);
}

/// A paced rank sends messages instead of publishing, and must not send more than each reader uses.
#[test]
fn a_publication_counts_as_the_part_that_each_reader_uses() {
    let trace = Trace::new();
    let outcome = trace.processes(3).setting("BSP_TRANSPORT", "auto").run(async |bsp| {
        if bsp.rank() == 1 {
            let mut pacing = bsp.pacing();
            (pacing.packet_size, pacing.send_latency) = (1 << 20, MILLISECOND);
            bsp.set_pacing(pacing);
        }
        for block in [100, 30_000] {
            bsp.using("shared").alltoall(&vec![0u8; 3 * block], &mut vec![0; 3 * block]).await?;
        }
        Ok(())
    });
    outcome.unwrap();
    let matrix = [0, 1, 2].map(|from| [0, 1, 2].map(|to| trace.bytes_sent(from, to)));
    assert_eq!(matrix, [[0, 30_100, 30_100], [30_100, 0, 30_100], [30_100, 30_100, 0]]);
}

#[test]
fn a_simulation_records_exact_times_and_measures_its_network() {
    let trace = Trace::new();
    trace.simulated(3).run(two_steps).unwrap();
    check_two_steps(&trace);
    check_tracks(&trace);
    for rank in 0..3 {
        let (computing, sync) = (&trace.of(rank, "compute")[0], &trace.of(rank, "superstep")[0]);
        let expected = 1000.0 * (rank + 1) as f64;
        assert!(computing["name"] == "halo" && computing["dur"] == expected, "{computing}");
        assert!(sync["args"]["compute_us"] == expected && sync["args"]["wait_us"] == sync["dur"]);
    }
    let machine = &trace.of(0, "machine")[0]["args"];
    let (l, g) = (number(&machine["l_us"]) * 1e-6, number(&machine["g_us_per_byte"]) * 1e-6);
    assert!((2.0..5.0).contains(&(l / LATENCY.as_secs_f64())), "{machine}");
    assert!((0.95..1.1).contains(&(g * BANDWIDTH)), "{machine}");
}

#[test]
fn profiling_changes_no_simulated_time() {
    let timed = async |bsp: &mut Bsp| {
        let start = bsp.time();
        two_steps(bsp).await.map(|()| bsp.time() - start)
    };
    let plain = Simulated::new(3).switch(BANDWIDTH, LATENCY).run(timed).unwrap();
    let profiled = Trace::new().simulated(3).run(timed).unwrap();
    for (plain, profiled) in plain.iter().zip(profiled) {
        assert!((plain - profiled).abs() < 1e-3 * plain, "{plain} against {profiled}");
    }
}

#[test]
fn a_wait_for_a_message_is_no_computation() {
    let trace = Trace::new();
    let program = async |bsp: &mut Bsp| {
        if bsp.rank() == 0 {
            bsp.compute(5 * MILLISECOND).await;
            bsp.send(1, 0, &[0u8; 100]).await
        } else {
            bsp.recv(0, 0).await.map(drop)
        }
    };
    trace.simulated(2).run(program).unwrap();
    let waits = trace.of(1, "wait");
    assert!(names(&waits) == ["recv"] && number(&waits[0]["dur"]) > 5000.0, "{waits:?}");
    assert!(trace.of(1, "compute").is_empty());
    assert_eq!(trace.bytes_sent(0, 1), 100);
}

#[test]
fn non_blocking_calls_have_tracks_of_their_own() {
    let trace = Trace::new();
    let program = async |bsp: &mut Bsp| {
        bsp.bcast(0, &mut [0u8; 50_000]).await?;
        let requests = [0, 1].map(|root| bsp.start_bcast(root, vec![0u8; 50_000]));
        bsp.compute(MILLISECOND).await;
        for request in requests {
            request.await?;
        }
        Ok(())
    };
    trace.simulated(2).run(program).unwrap();
    check_tracks(&trace);
    let calls = trace.of(1, "collective");
    assert_eq!(calls.iter().map(|call| &call["tid"]).collect::<Vec<_>>(), [0, 1, 2]);
    assert!(calls[1..].iter().all(|call| call["args"]["wait_us"] == 0.0));
    assert_eq!(trace.of(1, "compute")[0]["dur"], 1000.0);
    assert_eq!(names(&trace.of(1, "wait"))[0], "request");
}

#[test]
fn teams_are_told_apart_and_nested_calls_are_hidden() {
    let trace = Trace::new();
    let program = async |bsp: &mut Bsp| {
        let mut pair = bsp.split(bsp.rank() as u64 % 2, 0).await?;
        let queue = pair.queue::<[u8; 5]>();
        pair.enqueue(pair.next(), queue, &[1; 5]);
        pair.sync().await?;
        bsp.using("two-phase").bcast(0, &mut [0u8; 64]).await
    };
    trace.simulated(4).run(program).unwrap();
    assert_eq!(names(&trace.of(2, "collective")), ["split", "bcast"]);
    assert_eq!(names(&trace.of(2, "superstep")), ["sync", "finish"]);
    let [zero, one, two] = [0, 1, 2].map(|rank| trace.of(rank, "superstep")[0]["args"].clone());
    assert!(zero["team"] == two["team"] && zero["team"] != one["team"] && zero["team_size"] == 2);
    assert_eq!(zero["bytes_in"], 5);
}

#[test]
fn the_file_is_whole_and_nearly_current_while_the_job_runs() {
    let trace = Trace::new();
    let program = async |bsp: &mut Bsp| {
        for _ in 0..6000 {
            bsp.sync().await?;
        }
        Ok(trace.of(0, "superstep").len())
    };
    let written = trace.simulated(1).run(program).unwrap()[0];
    assert!((3000..=6000).contains(&written), "{written}");
    assert_eq!(trace.of(0, "superstep").len(), 6001);
}

#[test]
fn a_file_that_cannot_be_written_stops_the_job_before_it_starts() {
    let job = Simulated::new(2).setting("BSP_PROFILE", "/no/such/folder/run.json");
    let error = job.run(two_steps).unwrap_err();
    assert!(matches!(error, Error::Setup(_)) && error.to_string().contains("/no/such/folder"));
}
