//! Successive elimination: the order of a search's trials, and its winner. All ranks give it the
//! same times.
//!
//! Candidates run in turns, so that a slow period affects all alike. Those that are clearly slower
//! are dropped, by a margin that shrinks with more samples, and the neighbours of the fastest are
//! added.

/// One way to run an operation.
pub(super) trait Candidate: Copy + PartialEq {
    /// The algorithm's name. Its other degrees and chunks are this candidate's neighbours.
    fn algorithm(&self) -> &'static str;
}

const MOST_CANDIDATES: usize = 48;
const MOST_RUNS: usize = 41;

/// A run of this many seconds is not much disturbed by new connections or by scheduling.
const LONG_RUN: f64 = 0.1;

struct Timings<R> {
    candidate: R,
    /// In ascending order.
    times: Vec<f64>,
    dropped: bool,
    /// Whether its neighbours have been added.
    explored: bool,
}

impl<R> Timings<R> {
    /// The lower median, so that of two runs the cold one does not count.
    fn time(&self) -> f64 {
        self.times.get(self.times.len().saturating_sub(1) / 2).copied().unwrap_or(f64::INFINITY)
    }
}

pub(super) struct Elimination<R, N> {
    /// The model's choice comes first.
    timings: Vec<Timings<R>>,
    neighbours: N,
    /// Whether a second run would take the same time.
    exact: bool,
    turn: usize,
}

/// How a search ended.
pub(super) struct Fastest<R> {
    pub winner: R,
    pub seconds: f64,
    pub model_choice_seconds: f64,
    pub tried: usize,
}

impl<R: Candidate, N: Fn(R) -> Vec<R>> Elimination<R, N> {
    /// `initial` starts with the model's choice, which the others must beat clearly.
    pub fn new(initial: Vec<R>, neighbours: N, exact: bool) -> Elimination<R, N> {
        let mut elimination = Elimination { timings: Vec::new(), neighbours, exact, turn: 0 };
        elimination.add(initial);
        elimination
    }

    /// The candidate to run next, and the seconds that this should take, if any is known.
    pub fn next(&mut self) -> Option<(R, f64)> {
        let most_runs = if self.exact { 1 } else { MOST_RUNS };
        let due = |entry: &Timings<R>| !entry.dropped && entry.times.len() < most_runs;
        if !self.timings[self.turn..].iter().any(due) {
            self.turn = 0;
            self.explore();
            self.eliminate();
            if self.timings.iter().filter(|entry| !entry.dropped).count() == 1 {
                return None;
            }
        }
        self.turn += self.timings[self.turn..].iter().position(due)?;
        let entry = &self.timings[self.turn];
        let expected = [entry.time(), self.best()].into_iter().find(|time| time.is_finite());
        Some((entry.candidate, expected.unwrap_or(0.0)))
    }

    /// Takes the time of the candidate that `next` named.
    pub fn record(&mut self, seconds: f64) {
        let times = &mut self.timings[self.turn].times;
        times.insert(times.partition_point(|&time| time < seconds), seconds);
        self.turn += 1;
    }

    /// The time of the model's choice so far.
    pub fn model_choice_seconds(&self) -> f64 {
        self.timings[0].time()
    }

    pub fn finish(self) -> Fastest<R> {
        let model_choice = &self.timings[0];
        // One lucky run just before the end does not win.
        let most_runs = self.timings.iter().map(|entry| entry.times.len()).max().unwrap_or(0);
        let fastest = (self.timings.iter())
            .filter(|entry| !entry.dropped && entry.times.len() >= (most_runs / 2).min(5))
            .min_by(|one, other| one.time().total_cmp(&other.time()))
            .unwrap_or(model_choice);
        let least_gain = if self.exact { 1.0 } else { 1.02 };
        let winner =
            if fastest.time() * least_gain < model_choice.time() { fastest } else { model_choice };
        Fastest {
            winner: winner.candidate,
            seconds: winner.time(),
            model_choice_seconds: model_choice.time(),
            tried: self.timings.iter().filter(|entry| !entry.times.is_empty()).count(),
        }
    }

    fn add(&mut self, candidates: Vec<R>) {
        for candidate in candidates {
            if self.timings.len() < MOST_CANDIDATES
                && self.timings.iter().all(|entry| entry.candidate != candidate)
            {
                self.timings.push(Timings {
                    candidate,
                    times: Vec::new(),
                    dropped: false,
                    explored: false,
                });
            }
        }
    }

    /// By what factor `entry` may be slower and be kept, once it has enough samples.
    fn margin(&self, entry: &Timings<R>) -> Option<f64> {
        match entry.times.len() {
            0 => None,
            _ if self.exact => Some(1.0),
            runs if entry.time() > LONG_RUN => Some(1.0 + 0.3 / runs as f64),
            1 => None,
            runs => Some(1.04 + 1.2 / runs as f64),
        }
    }

    fn best(&self) -> f64 {
        let running = self.timings.iter().filter(|entry| !entry.dropped);
        running.map(Timings::time).fold(f64::INFINITY, f64::min)
    }

    /// Adds the neighbours of each algorithm's fastest candidate, if that is near the best.
    fn explore(&mut self) {
        let limit = self.best() * if self.exact { 2.0 } else { 1.25 };
        for index in 0..self.timings.len() {
            let entry = &self.timings[index];
            let is_beaten = self.timings.iter().any(|other| {
                other.candidate.algorithm() == entry.candidate.algorithm()
                    && other.time() < entry.time()
            });
            if !entry.explored
                && !is_beaten
                && self.margin(entry).is_some()
                && entry.time() <= limit
            {
                let neighbours = (self.neighbours)(entry.candidate);
                self.timings[index].explored = true;
                self.add(neighbours);
            }
        }
    }

    fn eliminate(&mut self) {
        let judged =
            self.timings.iter().filter(|entry| !entry.dropped && self.margin(entry).is_some());
        let best = judged.map(Timings::time).fold(f64::INFINITY, f64::min);
        for index in 0..self.timings.len() {
            let entry = &self.timings[index];
            let is_slower = self.margin(entry).is_some_and(|margin| entry.time() > best * margin);
            self.timings[index].dropped |= is_slower;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Variant = (&'static str, i32);

    impl Candidate for Variant {
        fn algorithm(&self) -> &'static str {
            self.0
        }
    }

    /// The best chain is four steps from where the model puts it, and starts behind the tree.
    fn true_time((algorithm, step): Variant) -> f64 {
        match algorithm {
            "tree" => 1.5e-3,
            "chain" => 1e-3 * (1.0 + 0.17 * f64::from((step - 4).abs())),
            _ => 9e-3,
        }
    }

    fn run(exact: bool, mut noise: impl FnMut(Variant) -> f64) -> (Variant, usize) {
        let neighbours = |(algorithm, step): Variant| match algorithm {
            "chain" => vec![(algorithm, step - 1), (algorithm, step + 1)],
            _ => Vec::new(),
        };
        let mut elimination =
            Elimination::new(vec![("tree", 0), ("chain", 0), ("slow", 0)], neighbours, exact);
        let mut slow_runs = 0;
        while let Some((candidate, _)) = elimination.next() {
            slow_runs += usize::from(candidate.0 == "slow");
            elimination.record(true_time(candidate) * noise(candidate));
        }
        (elimination.finish().winner, slow_runs)
    }

    #[test]
    fn it_climbs_to_the_best_variant_and_drops_the_slow_early() {
        assert_eq!(run(true, |_| 1.0), (("chain", 4), 1));
        assert_eq!(run(false, |_| 1.0), (("chain", 4), 2));
    }

    #[test]
    fn cold_first_runs_and_jitter_do_not_change_the_winner() {
        let (mut seen, mut tick) = (Vec::new(), 0u32);
        let noise = |candidate| {
            let cold = !seen.contains(&candidate);
            seen.push(candidate);
            tick += 1;
            if cold { 20.0 } else { 1.0 + f64::from(tick * 7 % 11) / 200.0 }
        };
        assert_eq!(run(false, noise).0, ("chain", 4));
    }
}
