//! Choices that follow how earlier attempts have gone.

/// Tells when to try something that may be in vain. Each failure in a row doubles the pause.
#[derive(Default)]
pub(crate) struct Backoff {
    pause: u32,
    pause_left: u32,
}

impl Backoff {
    const LONGEST_PAUSE: u32 = 63;

    #[inline]
    pub(crate) fn is_due(&mut self) -> bool {
        let is_due = self.pause_left == 0;
        self.pause_left = self.pause_left.saturating_sub(1);
        is_due
    }

    #[inline]
    pub(crate) fn note(&mut self, has_paid: bool) {
        self.pause_left = if has_paid { 0 } else { self.pause };
        self.pause = if has_paid { 0 } else { Backoff::LONGEST_PAUSE.min(2 * self.pause + 1) };
    }
}

/// Two ways to do the same work, both of which are timed now and then.
#[derive(Clone, Copy)]
pub(crate) struct Trials {
    /// Counts the uses since the last trials began.
    count: u32,
    period: u32,
    /// The shortest time of each way. A longer one may have met a page fault or an interrupt.
    pub(crate) quickest: [f32; 2],
}

impl Trials {
    const OF_EACH: u32 = 3;
    /// The first and the longest run of uses from one set of trials to the next.
    const PERIODS: (u32, u32) = (16, 256);

    pub(crate) const NEW: Trials =
        Trials { count: 0, period: Trials::PERIODS.0, quickest: [f32::INFINITY; 2] };

    /// Counts a use, and gives the way that it must time, if any.
    pub(crate) fn begin(&mut self) -> Option<usize> {
        if self.count == self.period {
            *self = Trials { period: Trials::PERIODS.1.min(2 * self.period), ..Trials::NEW };
        }
        let way = (self.count / Trials::OF_EACH) as usize;
        self.count += 1;
        (way < self.quickest.len()).then_some(way)
    }

    pub(crate) fn note(&mut self, way: usize, time: f32) {
        self.quickest[way] = self.quickest[way].min(time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_up_to_its_limit_and_ends_with_a_success() {
        let mut backoff = Backoff::default();
        let mut pause_after = |has_paid| {
            backoff.note(has_paid);
            (0..).take_while(|_| !backoff.is_due()).count()
        };
        assert_eq!([false; 9].map(&mut pause_after), [0, 1, 3, 7, 15, 31, 63, 63, 63]);
        assert_eq!([true, false, false].map(pause_after), [0, 0, 1]);
    }

    #[test]
    fn trials_grow_rare_and_forget_old_times() {
        let mut trials = Trials::NEW;
        let timed = (0..1000).filter_map(|use_| {
            let way = trials.begin()?;
            trials.note(way, (use_ + 1000 * way) as f32);
            Some(use_)
        });
        let firsts = Vec::from_iter(timed.step_by(6));
        assert_eq!(firsts, [0, 16, 48, 112, 240, 496, 752]);
        assert_eq!(trials.quickest, [752.0, 1755.0]);
    }
}
