//! What a job learns of its network, against a simulated one whose figures are known.

use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::Simulated;
use superstep_collectives::raw::tuning::Operation;

use crate::{LATENCY, RATE, agreed, chosen, switched_hosts, tuning_file};

fn near(found: f64, right: f64, tolerance: f64) -> bool {
    (found / right - 1.0).abs() <= tolerance
}

/// α and β as the model has them after one broadcast.
fn after_broadcast(job: Simulated, bytes: usize) -> (f64, f64) {
    agreed(job.run(async |bsp| {
        bsp.bcast(0, &mut vec![0u8; bytes]).await?;
        bsp.parameters().map(|parameters| (parameters.alpha, parameters.beta))
    }))
}

#[test]
fn the_first_long_collective_finds_alpha_and_beta() {
    for (rate, latency) in [(RATE, 100e-6), (12.5e9, 2e-6), (1.25e6, 20e-3)] {
        let job = Simulated::new(5).switch(rate, Duration::from_secs_f64(latency / 2.0));
        let (alpha, beta) = after_broadcast(job, 32 << 10);
        assert!(near(alpha, latency, 0.15), "α is {alpha}, not {latency}");
        assert!(near(beta, 1.0 / rate, 0.02), "1/β is {}, not {rate}", 1.0 / beta);
    }
}

#[test]
fn a_short_job_pays_nothing_and_a_long_one_of_short_calls_observes() {
    let times = switched_hosts(4).run(async |bsp| {
        bsp.allreduce(&mut [1u64; 16], Sum).await?;
        let (short, assumed) = (bsp.time(), bsp.parameters()?.beta);
        for _ in 0..256 {
            bsp.barrier().await?;
        }
        Ok((short, assumed, bsp.parameters()?.beta))
    });
    for (short, assumed, observed) in times.unwrap() {
        assert!(short < 6.0 * LATENCY.as_secs_f64(), "{short}");
        assert!(!near(assumed, 1.0 / RATE, 0.5) && near(observed, 1.0 / RATE, 0.02));
    }
}

#[test]
fn the_network_changes_the_choice() {
    let on = |rate, latency| {
        let job = Simulated::new(13).switch(rate, Duration::from_micros(latency));
        agreed(job.run(async |bsp| chosen(bsp, Operation::Bcast, 64 << 10).await))
    };
    let (narrow, distant) = (on(1.25e6, 5), on(12.5e9, 1000));
    assert!(narrow.contains("chunk") && distant.starts_with("knomial"), "{narrow}; {distant}");
}

#[test]
fn settings_and_the_file_go_before_what_is_observed() {
    let (alpha, beta) =
        after_broadcast(switched_hosts(3).setting("BSP_ROUND_TRIP", "700"), 1 << 16);
    assert!(near(alpha, 350e-6, 1e-9) && near(beta, 1.0 / RATE, 0.02));

    let (_, beta) = after_broadcast(switched_hosts(3).setting("BSP_SLOT_SIZE", "1460"), 8);
    assert!(near(beta, 1e-6, 1e-9));

    let file = tuning_file("[[parameters]]\nbeta = 1e-3\n[[parameters]]\nhosts = 1\nalpha = 9");
    let job = switched_hosts(3).setting("BSP_COLL_TUNING_FILE", file.to_str().unwrap());
    let (alpha, beta) = after_broadcast(job, 1 << 16);
    assert!(near(alpha, LATENCY.as_secs_f64(), 0.15) && beta == 1e-3);
}

#[test]
fn measured_parameters_predict_a_superstep() {
    const WORDS: usize = 30_000;
    let results = switched_hosts(4).run(async |bsp| {
        let parameters = bsp.measure_parameters().await?;
        assert_eq!(bsp.parameters()?, parameters);
        let area = bsp.register(vec![0u64; WORDS]);
        bsp.sync().await?;
        let start = bsp.time();
        bsp.put(bsp.next(), area, 0, &[1; WORDS]);
        bsp.sync().await?;
        Ok((bsp.time() - start, (WORDS as f64 * parameters.g + parameters.l) / parameters.r))
    });
    for (taken, predicted) in results.unwrap() {
        assert!(near(predicted, taken, 0.1), "{predicted} s predicted, {taken} s taken");
    }
}
