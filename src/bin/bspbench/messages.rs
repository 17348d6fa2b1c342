//! The two patterns of messages that `bspbench collectives` times between ranks 0 and 1.

use bytemuck::{cast_slice, cast_slice_mut};
use superstep::Result;
use superstep::prelude::*;
use superstep_runtime::raw::{self, RawRequest, SendMode};

use crate::workload::{UNSET, value, vectors};

/// How often `pingpong` passes the vector there and back.
const TRIPS: usize = 8;
/// Into how many messages `stream` cuts it.
const WINDOW: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    PingPong,
    Stream,
}

impl Pattern {
    pub const ALL: [Pattern; 2] = [Pattern::PingPong, Pattern::Stream];

    pub fn name(self) -> &'static str {
        match self {
            Pattern::PingPong => "pingpong",
            Pattern::Stream => "stream",
        }
    }
}

pub struct Exchange {
    pattern: Pattern,
    /// It is kept for its allocation, and is dropped before the vectors that its requests use.
    requests: Vec<RawRequest>,
    input: Vec<f64>,
    output: Vec<f64>,
}

impl Exchange {
    pub fn new(comm: &Comm, pattern: Pattern, bytes: usize) -> Result<Exchange> {
        if comm.size() < 2 {
            return Err(comm.invalid(format!("{} needs two ranks", pattern.name())));
        }
        let (mut input, mut output) = vectors(comm, bytes)?;
        let elements = crate::grid::elements(bytes);
        let used = if pattern == Pattern::Stream { elements / WINDOW * WINDOW } else { elements };
        input.truncate(used);
        output.truncate(used);
        Ok(Exchange { pattern, input, output, requests: Vec::with_capacity(WINDOW) })
    }

    pub async fn run(&mut self, comm: &Comm) -> Result<()> {
        match (self.pattern, comm.rank()) {
            (_, 2..) => Ok(()),
            (Pattern::PingPong, _) => self.ping_pong(comm).await,
            (Pattern::Stream, _) => self.stream(comm).await,
        }
    }

    async fn ping_pong(&mut self, comm: &Comm) -> Result<()> {
        let peer = 1 - comm.rank();
        for hop in 0..2 * TRIPS {
            if hop % 2 == comm.rank() {
                comm.send(peer, 0, &self.input).await?;
            } else {
                comm.recv_into(peer, 0, &mut self.output).await?;
            }
        }
        Ok(())
    }

    /// All pieces are under way at once, as requests over the vectors themselves.
    #[allow(unsafe_code)]
    async fn stream(&mut self, comm: &Comm) -> Result<()> {
        let piece = self.input.len() / WINDOW;
        let mut output = &mut self.output[..];
        for index in 0..WINDOW {
            let from = cast_slice::<_, u8>(&self.input[index * piece..][..piece]).into();
            let into = cast_slice_mut::<_, u8>(output.split_off_mut(..piece).unwrap_or_default());
            // SAFETY: the vectors are left alone until every request has ended, or the job has failed.
            self.requests.push(unsafe {
                match comm.rank() {
                    0 => raw::post_send(comm, "stream", 1, 0, from, SendMode::Eager),
                    _ => raw::post_receive(comm, "stream", Some(0), Some(0), into.into()),
                }
            }?);
        }
        for request in &mut self.requests {
            request.await?;
        }
        self.requests.clear();
        Ok(())
    }

    /// Runs once more on values that differ by rank and position, and checks what has arrived.
    pub async fn check(&mut self, comm: &Comm) -> Result<()> {
        for (index, element) in self.input.iter_mut().enumerate() {
            *element = value(comm.rank(), index);
        }
        self.output.fill(UNSET);
        self.run(comm).await?;
        let has_received =
            comm.rank() == 1 || (comm.rank() == 0 && self.pattern == Pattern::PingPong);
        let is_wrong = |&(index, &found): &(usize, &f64)| found != value(1 - comm.rank(), index);
        match self.output.iter().enumerate().filter(|_| has_received).find(is_wrong) {
            Some((index, found)) => {
                Err(comm.abort(format!("{}: element {index} is {found}", self.pattern.name())))
            }
            None => Ok(()),
        }
    }
}
