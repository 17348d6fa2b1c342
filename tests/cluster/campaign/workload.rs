//! A job whose answer depends on every word that it moves, and the same computed by one process.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use superstep::Result;
use superstep::prelude::*;

pub const RANKS: usize = 6;
pub const STEPS: usize = 12;
/// Words in a block that is too long to be sent inside a sync's own message.
const LONG: usize = 4200;

/// The fault that a rank injects itself: `panic RANK STEP 0`, or `drop RANK STEP CALL`.
pub const INJECTED_FAULT: &str = "BSP_INJECTED_FAULT";

fn mix(state: u64, word: u64) -> u64 {
    (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23)
}

fn block(state: u64, step: usize) -> Vec<u64> {
    (0..[1, 100, 1, LONG][step % 4] as u64).map(|index| mix(state, index)).collect()
}

fn absorb(state: u64, words: &[u64]) -> u64 {
    words.iter().copied().fold(state, mix)
}

/// The lines that a correct job prints last, by rank.
pub fn answers() -> Vec<String> {
    let mut states: Vec<u64> = (1..=RANKS as u64).collect();
    for step in 0..STEPS {
        let blocks =
            |states: &[u64]| states.iter().map(|&state| block(state, step)).collect::<Vec<_>>();
        let all = blocks(&states).concat();
        for state in &mut states {
            *state = absorb(*state, &all);
        }
        let xor = |a: Vec<u64>, b: Vec<u64>| a.iter().zip(b).map(|(a, b)| a ^ b).collect();
        let total = blocks(&states).into_iter().reduce(xor).unwrap();
        for state in &mut states {
            *state = absorb(*state, &total);
        }
        let mut passed = blocks(&states);
        passed.rotate_right(1);
        for (state, words) in states.iter_mut().zip(passed) {
            *state = absorb(*state, &words);
        }
    }
    states.iter().enumerate().map(|(rank, state)| format!("answer {rank} {state}")).collect()
}

/// The call in `step` at which this rank is to inject a fault of this `kind`.
fn injected_fault(kind: &str, step: usize) -> Option<usize> {
    let prefix = format!("{kind} {} {step} ", std::env::var("BSP_RANK").ok()?);
    std::env::var(INJECTED_FAULT).ok()?.strip_prefix(&prefix)?.parse().ok()
}

/// Awaits `call`, or drops it after one poll.
async fn attempt<T>(call: impl Future<Output = Result<T>>, drops: bool) -> Result<Option<T>> {
    let mut call = pin!(call);
    let poll = poll_fn(|cx| match call.as_mut().poll(cx) {
        Poll::Pending if drops => Poll::Ready(None),
        polled => polled.map(Some),
    });
    poll.await.transpose()
}

/// Prints `step N` as each step begins, and as the last one has ended.
pub async fn run(bsp: &mut Bsp) -> Result<()> {
    let (rank, mut state) = (bsp.rank(), bsp.rank() as u64 + 1);
    let inbox = bsp.register(vec![0; RANKS * LONG]);
    let begin = |step: usize| {
        if rank == 0 {
            println!("step {step}");
        }
        assert!(injected_fault("panic", step).is_none(), "on purpose");
        std::thread::sleep(Duration::from_millis(3));
    };
    for step in 0..STEPS {
        begin(step);
        let drops = |call| injected_fault("drop", step) == Some(call);
        let own = block(state, step);
        for peer in 0..RANKS {
            bsp.put(peer, inbox, rank * own.len(), &own);
        }
        attempt(bsp.sync(), drops(0)).await?;
        state = absorb(state, &bsp[inbox][..RANKS * own.len()]);

        let mut total = block(state, step);
        attempt(bsp.allreduce(&mut total, BitXor), drops(1)).await?;
        state = absorb(state, &total);

        let own = block(state, step);
        let receive = async {
            // A `recv` that is dropped loses nothing, so it is tried again.
            match attempt(bsp.recv(bsp.previous(), 0), drops(2)).await? {
                Some(message) => message.to_vec(),
                None => bsp.recv(bsp.previous(), 0).await?.to_vec(),
            }
        };
        let send = attempt(bsp.send_rendezvous(bsp.next(), 0, &own), drops(3));
        state = absorb(state, &tokio::try_join!(receive, send)?.0);
    }
    begin(STEPS);
    println!("answer {rank} {state}");
    Ok(())
}
