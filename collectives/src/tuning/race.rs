//! The order of a search's trials, and its winner. All ranks feed it the same times.
//!
//! Runners take turns, so that a slow spell hits all alike. Those that are clearly behind drop
//! out, by a margin that shrinks as times add up, and the neighbours of the leaders join.

/// One way to run an operation.
pub(super) trait Runner: Copy + PartialEq {
    /// The algorithm's name. Its other degrees and chunks are this runner's neighbours.
    fn algorithm(&self) -> &'static str;
}

const MOST_RUNNERS: usize = 48;
const MOST_RUNS: usize = 41;

/// A run of this many seconds is not much disturbed by new connections or by scheduling.
const LONG_RUN: f64 = 0.1;

struct Lane<R> {
    runner: R,
    /// In ascending order.
    times: Vec<f64>,
    out: bool,
    explored: bool,
}

impl<R> Lane<R> {
    /// The lower median, so that of two runs the cold one does not count.
    fn time(&self) -> f64 {
        self.times.get(self.times.len().saturating_sub(1) / 2).copied().unwrap_or(f64::INFINITY)
    }
}

pub(super) struct Race<R, N> {
    /// The model's choice comes first.
    lanes: Vec<Lane<R>>,
    neighbours: N,
    /// Whether a second run would take the same time.
    exact: bool,
    turn: usize,
}

/// How a race ended.
pub(super) struct Finish<R> {
    pub winner: R,
    pub seconds: f64,
    pub favourite_seconds: f64,
    pub tried: usize,
}

impl<R: Runner, N: Fn(R) -> Vec<R>> Race<R, N> {
    /// `field` starts with the favourite, which the others must beat clearly.
    pub fn new(field: Vec<R>, neighbours: N, exact: bool) -> Race<R, N> {
        let mut race = Race { lanes: Vec::new(), neighbours, exact, turn: 0 };
        race.admit(field);
        race
    }

    /// Who runs next, and the seconds that this should take, if any is known.
    pub fn next(&mut self) -> Option<(R, f64)> {
        let most_runs = if self.exact { 1 } else { MOST_RUNS };
        let due = |lane: &Lane<R>| !lane.out && lane.times.len() < most_runs;
        if !self.lanes[self.turn..].iter().any(due) {
            self.turn = 0;
            self.explore();
            self.eliminate();
            if self.lanes.iter().filter(|lane| !lane.out).count() == 1 {
                return None;
            }
        }
        self.turn += self.lanes[self.turn..].iter().position(due)?;
        let lane = &self.lanes[self.turn];
        let expected = [lane.time(), self.best()].into_iter().find(|time| time.is_finite());
        Some((lane.runner, expected.unwrap_or(0.0)))
    }

    /// Takes the time of the runner that `next` named.
    pub fn record(&mut self, seconds: f64) {
        let times = &mut self.lanes[self.turn].times;
        times.insert(times.partition_point(|&time| time < seconds), seconds);
        self.turn += 1;
    }

    /// The favourite's time so far.
    pub fn favourite_seconds(&self) -> f64 {
        self.lanes[0].time()
    }

    pub fn finish(self) -> Finish<R> {
        let favourite = &self.lanes[0];
        // One lucky run just before the end does not win.
        let most_runs = self.lanes.iter().map(|lane| lane.times.len()).max().unwrap_or(0);
        let fastest = (self.lanes.iter())
            .filter(|lane| !lane.out && lane.times.len() >= (most_runs / 2).min(5))
            .min_by(|one, other| one.time().total_cmp(&other.time()))
            .unwrap_or(favourite);
        let lead = if self.exact { 1.0 } else { 1.02 };
        let winner = if fastest.time() * lead < favourite.time() { fastest } else { favourite };
        Finish {
            winner: winner.runner,
            seconds: winner.time(),
            favourite_seconds: favourite.time(),
            tried: self.lanes.iter().filter(|lane| !lane.times.is_empty()).count(),
        }
    }

    fn admit(&mut self, runners: Vec<R>) {
        for runner in runners {
            if self.lanes.len() < MOST_RUNNERS
                && self.lanes.iter().all(|lane| lane.runner != runner)
            {
                self.lanes.push(Lane { runner, times: Vec::new(), out: false, explored: false });
            }
        }
    }

    /// By what factor `lane` may be behind and stay in, once its time means something.
    fn margin(&self, lane: &Lane<R>) -> Option<f64> {
        match lane.times.len() {
            0 => None,
            _ if self.exact => Some(1.0),
            runs if lane.time() > LONG_RUN => Some(1.0 + 0.3 / runs as f64),
            1 => None,
            runs => Some(1.04 + 1.2 / runs as f64),
        }
    }

    fn best(&self) -> f64 {
        let running = self.lanes.iter().filter(|lane| !lane.out);
        running.map(Lane::time).fold(f64::INFINITY, f64::min)
    }

    /// Admits the neighbours of each algorithm's fastest runner, if that is near the lead.
    fn explore(&mut self) {
        let reach = self.best() * if self.exact { 2.0 } else { 1.25 };
        for index in 0..self.lanes.len() {
            let lane = &self.lanes[index];
            let outrun = self.lanes.iter().any(|other| {
                other.runner.algorithm() == lane.runner.algorithm() && other.time() < lane.time()
            });
            if !lane.explored && !outrun && self.margin(lane).is_some() && lane.time() <= reach {
                let neighbours = (self.neighbours)(lane.runner);
                self.lanes[index].explored = true;
                self.admit(neighbours);
            }
        }
    }

    fn eliminate(&mut self) {
        let judged = self.lanes.iter().filter(|lane| !lane.out && self.margin(lane).is_some());
        let best = judged.map(Lane::time).fold(f64::INFINITY, f64::min);
        for index in 0..self.lanes.len() {
            let lane = &self.lanes[index];
            let behind = self.margin(lane).is_some_and(|margin| lane.time() > best * margin);
            self.lanes[index].out |= behind;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Variant = (&'static str, i32);

    impl Runner for Variant {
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
        let mut race = Race::new(vec![("tree", 0), ("chain", 0), ("slow", 0)], neighbours, exact);
        let mut slow_runs = 0;
        while let Some((runner, _)) = race.next() {
            slow_runs += usize::from(runner.0 == "slow");
            race.record(true_time(runner) * noise(runner));
        }
        (race.finish().winner, slow_runs)
    }

    #[test]
    fn it_climbs_to_the_best_variant_and_drops_the_slow_early() {
        assert_eq!(run(true, |_| 1.0), (("chain", 4), 1));
        assert_eq!(run(false, |_| 1.0), (("chain", 4), 2));
    }

    #[test]
    fn cold_first_runs_and_jitter_do_not_change_the_winner() {
        let (mut seen, mut tick) = (Vec::new(), 0u32);
        let noise = |runner| {
            let cold = !seen.contains(&runner);
            seen.push(runner);
            tick += 1;
            if cold { 20.0 } else { 1.0 + f64::from(tick * 7 % 11) / 200.0 }
        };
        assert_eq!(run(false, noise).0, ("chain", 4));
    }
}
