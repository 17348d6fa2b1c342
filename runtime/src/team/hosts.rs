//! The ranks of a team that share a host.

use super::comm::Comm;

impl Comm {
    /// This rank's number among those of the team on its host.
    pub fn local_rank(&self) -> usize {
        self.local_ranks().take_while(|&rank| rank < self.own_rank).count()
    }

    /// How many ranks of the team are on this rank's host.
    pub fn local_size(&self) -> usize {
        self.local_ranks().count()
    }

    /// A new team of those ranks, numbered by [`local_rank`](Comm::local_rank). As with
    /// [`duplicate`](Comm::duplicate), it takes no communication, but they must all make it.
    ///
    /// ```
    /// # let job = superstep_runtime::testing::Simulated::new(3).hosts(&[0, 1, 0]);
    /// # job.run(async |team| {
    /// let host = team.local_team();
    /// assert_eq!((host.rank(), host.size()), (team.local_rank(), team.local_size()));
    /// # Ok(())
    /// # }).unwrap();
    /// ```
    #[must_use]
    pub fn local_team(&self) -> Comm {
        self.among(&Vec::from_iter(self.local_ranks())).duplicate()
    }

    fn local_ranks(&self) -> impl Iterator<Item = usize> {
        let rank = &self.team.rank;
        let (host_of, own) = (&rank.roster.host_of, rank.number);
        (0..self.size).filter(move |&other| host_of[self.job_rank(other)] == host_of[own])
    }
}
