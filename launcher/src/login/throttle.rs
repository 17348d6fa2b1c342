//! How many logins may be under way at once.

use std::cell::Cell;

use tokio::sync::{Semaphore, SemaphorePermit};

/// Key exchanges cost the launcher's machine CPU, and ssh-agent serves one at a time.
const AT_FIRST: usize = 32;

pub(crate) struct Throttle {
    permits: Semaphore,
    limit: Cell<usize>,
    /// Permits that are to be withdrawn when they come back.
    excess: Cell<usize>,
}

pub(super) struct Turn<'a>(&'a Throttle, Option<SemaphorePermit<'a>>);

impl Throttle {
    pub fn new() -> Throttle {
        Throttle { permits: Semaphore::new(AT_FIRST), limit: AT_FIRST.into(), excess: 0.into() }
    }

    pub(super) async fn turn(&self) -> Turn<'_> {
        Turn(self, self.permits.acquire().await.ok())
    }

    /// A server has turned a login away, so from now on there are half as many as are under way.
    pub(super) fn back_off(&self) {
        let under_way = self.limit.get() + self.excess.get() - self.permits.available_permits();
        let limit = (under_way / 2).clamp(1, self.limit.get());
        let excess = self.excess.get() + self.limit.replace(limit) - limit;
        self.excess.set(excess - self.permits.forget_permits(excess));
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(excess) = self.0.excess.get().checked_sub(1)
            && let Some(permit) = self.1.take()
        {
            self.0.excess.set(excess);
            permit.forget();
        }
    }
}
