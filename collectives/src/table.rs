//! The table of algorithms: what each needs, how it can be tuned, and what it costs.

use std::fmt;

use futures_util::future::BoxFuture;
use superstep_runtime::Result;

use crate::algorithms;
use crate::model::{Case, Cost, Layout, Model, ModelParameters, Operation, Order};
use crate::toolkit::{BlockBuffers, Buffers, Context, InFlight, OneStep};

/// The degrees that are tried if the user names none, besides the number of ranks.
const DEGREES: [usize; 8] = [2, 3, 4, 6, 8, 16, 32, 64];

/// The smallest and the largest chunk that is tried if the user names none.
const CHUNKS: (usize, usize) = (1 << 8, 1 << 20);
/// The least chunk that is named for a vector which needs no splitting.
const WHOLE: usize = 1 << 10;

pub(crate) type RunPacked = for<'a> fn(&'a Context<'a>, Buffers<'a>) -> BoxFuture<'a, Result<()>>;

/// An algorithm's one-step form. It says whether it has made the call.
type RunOneStep = fn(&OneStep<'_>, Buffers<'_>) -> bool;

/// An algorithm's function.
#[derive(Clone, Copy)]
pub(crate) enum Run {
    /// It needs the input and the output to be one slice each.
    Packed(RunPacked),
    /// It sends and receives each block on its own, so blocks may lie anywhere.
    Blockwise(for<'a> fn(&'a Context<'a>, BlockBuffers<'a>) -> BoxFuture<'a, Result<()>>),
}

/// One algorithm for one operation.
pub struct TableEntry {
    /// Its name in settings, files and output.
    pub name: &'static str,
    /// Whether it is ever chosen without being named.
    pub automatic: bool,
    pub(crate) one_step: Option<RunOneStep>,
    keeps: Order,
    degree: bool,
    chunk: Option<Chunked>,
    needs: fn(&Case, &Layout) -> bool,
    restriction: &'static str,
    pub(crate) run: Run,
    cost: fn(&Model<'_>) -> Cost,
}

/// What an algorithm splits into chunks.
#[derive(Clone, Copy)]
pub(crate) enum Chunked {
    Vector,
    /// Each rank's block.
    Blocks,
    /// Each host's block.
    HostBlocks,
}

/// The table entry for the `run` and `cost` of the calling module, or for the two given.
/// `blockwise` says that `run` takes [`BlockBuffers`].
macro_rules! entry {
    ($name:literal) => {
        $crate::table::entry!($name, run, cost)
    };
    ($name:literal, blockwise) => {
        $crate::table::entry!($name, Blockwise, run, cost)
    };
    ($name:literal, $run:path, $cost:path) => {
        $crate::table::entry!($name, Packed, $run, $cost)
    };
    ($name:literal, $kind:ident, $run:path, $cost:path) => {{
        // Unlike `Box::pin`, this makes the future in place and does not copy it there.
        let run = $crate::table::Run::$kind(|cx, data| {
            let future = Box::write(Box::new_uninit(), $run(cx, data));
            Box::into_pin(future as Box<dyn Future<Output = _> + Send>)
        });
        $crate::table::TableEntry::new($name, run, $cost)
    }};
}
pub(crate) use entry;

impl TableEntry {
    pub(crate) const fn new(
        name: &'static str,
        run: Run,
        cost: fn(&Model<'_>) -> Cost,
    ) -> TableEntry {
        TableEntry {
            name,
            automatic: true,
            one_step: None,
            keeps: Order::Any,
            degree: false,
            chunk: None,
            needs: |_, _| true,
            restriction: "",
            run,
            cost,
        }
    }

    pub(crate) const fn with_one_step(self, run: RunOneStep) -> TableEntry {
        TableEntry { one_step: Some(run), ..self }
    }

    pub(crate) const fn with_degree(self) -> TableEntry {
        TableEntry { degree: true, ..self }
    }

    pub(crate) const fn chunked(self, what: Chunked) -> TableEntry {
        TableEntry { chunk: Some(what), ..self }
    }

    /// The strictest order of combining that it can keep.
    pub(crate) const fn keeping(self, keeps: Order) -> TableEntry {
        TableEntry { keeps, ..self }
    }

    /// `restriction` ends the sentence "This algorithm …".
    pub(crate) const fn needing(
        self,
        restriction: &'static str,
        needs: fn(&Case, &Layout) -> bool,
    ) -> TableEntry {
        TableEntry { restriction, needs, ..self }
    }

    /// For an algorithm that is slower than others unless the call must be reproducible.
    pub(crate) const fn only_if_reproducible(self) -> TableEntry {
        self.keeping(Order::Sequential)
            .needing("is only for reproducible calls", |case, _| case.order == Order::Sequential)
    }

    pub(crate) const fn only_with_shared_counts(self) -> TableEntry {
        self.needing("needs every rank to know all counts", |case, _| !case.counts_at_root)
    }

    pub(crate) const fn only_in_shared_memory(self) -> TableEntry {
        self.needing(
            "needs ranks that all share memory, and all know the counts",
            |case, layout| layout.can_publish() && !case.counts_at_root,
        )
    }

    pub(crate) const fn only_inclusive(self) -> TableEntry {
        self.needing("is only for inclusive scans", |case, _| case.operation == Operation::Scan)
    }

    pub(crate) const fn only_by_name(self) -> TableEntry {
        TableEntry { automatic: false, ..self }
    }

    /// Whether it has a degree: a rank communicates with `degree − 1` others at a time.
    pub fn has_degree(&self) -> bool {
        self.degree
    }

    /// Whether it splits long messages into chunks.
    pub fn has_chunk(&self) -> bool {
        self.chunk.is_some()
    }

    /// Whether it gives the right result. The size of the case does not matter.
    pub fn applies(&self, case: &Case, layout: &Layout) -> bool {
        self.keeps(case.order) && (self.needs)(case, layout)
    }

    #[inline]
    pub(crate) fn splits_blocks(&self) -> bool {
        matches!(self.chunk, Some(Chunked::Blocks))
    }

    pub(crate) fn keeps(&self, order: Order) -> bool {
        order <= self.keeps
    }

    pub(crate) fn restriction(&self) -> &'static str {
        self.restriction
    }

    /// Its degrees and chunks that are worth trying; at least one.
    pub fn candidates(
        &'static self,
        case: &Case,
        layout: &Layout,
        parameters: &ModelParameters,
    ) -> Vec<Choice> {
        within_memory_limit(
            self.choices(case, layout, parameters).collect(),
            case,
            layout,
            parameters,
        )
    }

    fn choices(
        &'static self,
        case: &Case,
        layout: &Layout,
        parameters: &ModelParameters,
    ) -> impl Iterator<Item = Choice> + use<> {
        let (p, in_flight) = (layout.ranks().max(2), parameters.in_flight(layout));
        let degrees = if self.degree {
            DEGREES.into_iter().filter(|&degree| degree < p).chain([p]).collect()
        } else {
            vec![0]
        };
        let chunks: Vec<_> = self.chunk.map_or(vec![0], |chunked| {
            let span = match chunked {
                Chunked::Vector => case.bytes,
                Chunked::Blocks if case.uneven => case.bytes,
                Chunked::Blocks => case.bytes.div_ceil(layout.ranks()),
                Chunked::HostBlocks => case.bytes.div_ceil(layout.groups(case.order).count()),
            };
            let largest = span.clamp(WHOLE, CHUNKS.1).next_power_of_two();
            let splitting = (CHUNKS.0.ilog2()..largest.ilog2()).map(|power| 1 << power);
            splitting.filter(|&chunk| chunk < span).chain([largest]).collect()
        });
        degrees.into_iter().flat_map(move |degree| {
            chunks.clone().into_iter().map(move |chunk| Choice {
                algorithm: self,
                degree,
                chunk,
                in_flight,
            })
        })
    }
}

impl fmt::Debug for TableEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Within one operation, names are unique.
impl PartialEq for TableEntry {
    fn eq(&self, other: &TableEntry) -> bool {
        self.name == other.name
    }
}

impl Eq for TableEntry {}

/// An algorithm with a degree and a chunk. Any degree and chunk give the right result at any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The algorithm.
    pub algorithm: &'static TableEntry,
    /// Its degree, or 0 if it has none.
    pub degree: usize,
    /// Its chunk in bytes, or 0 if it has none.
    pub chunk: usize,
    /// What its pipelines must keep on a link.
    pub in_flight: InFlight,
}

impl Choice {
    /// The predicted time of a call, in seconds.
    pub fn cost(&self, case: &Case, layout: &Layout, parameters: &ModelParameters) -> f64 {
        self.predict(case, layout, parameters).seconds(layout, parameters)
    }

    fn predict(&self, case: &Case, layout: &Layout, parameters: &ModelParameters) -> Cost {
        let (degree, chunk) = self.fitted(layout.ranks(), case.element);
        (self.algorithm.cost)(&Model {
            case,
            layout,
            parameters,
            degree,
            chunk,
            in_flight: self.in_flight,
        })
    }

    /// The degree and the chunk that the algorithm is given.
    #[inline]
    pub(crate) fn fitted(&self, ranks: usize, element: usize) -> (usize, usize) {
        let chunk = if self.chunk == 0 { usize::MAX } else { self.chunk };
        let element = element.max(1);
        (self.degree.min(ranks).max(2), (chunk / element).max(1) * element)
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.algorithm.name)?;
        match (self.degree, self.chunk) {
            (0, 0) => Ok(()),
            (degree, 0) => write!(f, " (degree {degree})"),
            (0, chunk) => write!(f, " (chunk {chunk})"),
            (degree, chunk) => write!(f, " (degree {degree}, chunk {chunk})"),
        }
    }
}

impl Operation {
    /// Every algorithm for it.
    #[inline]
    pub fn algorithms(self) -> &'static [TableEntry] {
        match self {
            Operation::Barrier => algorithms::barrier::TABLE,
            Operation::Bcast => algorithms::bcast::TABLE,
            Operation::Reduce => algorithms::reduce::TABLE,
            Operation::Allreduce => algorithms::allreduce::TABLE,
            Operation::Scan | Operation::Exscan => algorithms::scan::TABLE,
            Operation::Gather => algorithms::gather::TABLE,
            Operation::Scatter => algorithms::scatter::TABLE,
            Operation::Allgather => algorithms::allgather::TABLE,
            Operation::Alltoall => algorithms::alltoall::TABLE,
            Operation::ReduceScatter => algorithms::reduce_scatter::TABLE,
        }
    }

    /// Its algorithm of this name.
    pub fn algorithm(self, name: &str) -> Option<&'static TableEntry> {
        self.algorithms().iter().find(|entry| entry.name == name)
    }
}

/// Every choice that is worth trying for a case; at least one.
pub fn candidates(case: &Case, layout: &Layout, parameters: &ModelParameters) -> Vec<Choice> {
    let entries = case
        .operation
        .algorithms()
        .iter()
        .filter(|entry| entry.automatic && entry.applies(case, layout));
    within_memory_limit(
        entries.flat_map(|entry| entry.choices(case, layout, parameters)).collect(),
        case,
        layout,
        parameters,
    )
}

/// The candidate that the model expects to be fastest.
pub fn cheapest(case: &Case, layout: &Layout, parameters: &ModelParameters) -> Choice {
    cheapest_of(candidates(case, layout, parameters), case, layout, parameters)
}

pub(crate) fn cheapest_of(
    choices: Vec<Choice>,
    case: &Case,
    layout: &Layout,
    parameters: &ModelParameters,
) -> Choice {
    let costs = choices.into_iter().map(|choice| (choice.cost(case, layout, parameters), choice));
    costs.min_by(|a, b| a.0.total_cmp(&b.0)).expect("every case has a candidate").1
}

/// The choices that need little temporary memory, or else those that need the least.
fn within_memory_limit(
    mut choices: Vec<Choice>,
    case: &Case,
    layout: &Layout,
    parameters: &ModelParameters,
) -> Vec<Choice> {
    let scratch = |choice: &Choice| choice.predict(case, layout, parameters).scratch;
    let least = choices.iter().map(scratch).fold(f64::INFINITY, f64::min);
    let limit = least.max(parameters.in_flight(layout).scratch_limit() as f64);
    choices.retain(|choice| scratch(choice) <= limit);
    choices
}
