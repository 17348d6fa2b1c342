//! The figures that sum the comparison up, each beside its target.

use crate::results::{LIBRARIES, MESSAGES, OPEN_MPI, OURS, ResultSection, size};
use crate::tables;

const MIB: usize = 1 << 20;

/// The most that 1 MiB may take on the testbed, as a multiple of the wire's limit.
const NEAR_THE_WIRE: [(&str, f64); 7] = [
    ("bcast", 1.1),
    ("scan", 1.1),
    ("reduce", 1.1),
    ("allreduce", 1.2),
    ("allgather", 1.2),
    ("reduce_scatter", 1.2),
    ("alltoall", 1.5),
];

/// The least that Open MPI's time ÷ ours may be in any cell, over TCP and in shared memory.
const WORST_CELL: [f64; 2] = [0.9, 0.8];

pub fn table(sections: &[ResultSection]) -> String {
    let (wire, leads, means) = (near_the_wire(sections), leads(sections), means(sections));
    format!(
        "## Collectives against their targets\n\nA figure that misses its target is bold.\n\n\
         Superstep's time for 1 MiB on the testbed ÷ the wire's limit:\n\n{wire}\n\
         Open MPI's time ÷ Superstep's:\n\n{leads}\n\
         Each library's time ÷ Superstep's, as the geometric mean of all cells, and the least:\n\n\
         {means}"
    )
}

fn judged(figure: Option<f64>, holds: impl Fn(f64) -> bool) -> String {
    match figure {
        Some(figure) if holds(figure) => format!("{figure:.2}"),
        Some(figure) => format!("**{figure:.2}**"),
        None => "–".to_owned(),
    }
}

fn one_rank_a_host(section: &&ResultSection) -> bool {
    section.hosts == Some(section.ranks)
}

fn near_the_wire(sections: &[ResultSection]) -> String {
    let testbeds = || sections.iter().filter(one_rank_a_host);
    let heads = ["Operation", "Target"].map(String::from).into_iter();
    let row = |(op, most): (&str, f64)| {
        let figure =
            |section: &ResultSection| Some(section.time(OURS, op, MIB)? / section.limit(op, MIB)?);
        let figures = testbeds().map(|section| judged(figure(section), |figure| figure <= most));
        [op.to_owned(), format!("≤ {most:.2}")].into_iter().chain(figures).collect()
    };
    let heads = heads.chain(testbeds().map(ResultSection::title)).collect();
    tables::table(1, heads, NEAR_THE_WIRE.into_iter().map(row))
}

/// The geometric mean of `library`'s time ÷ ours, the least of them, and that one's cell.
fn summary(
    section: &ResultSection,
    library: usize,
    only: Option<usize>,
) -> Option<(f64, f64, String)> {
    let leads: Vec<(f64, &str, usize)> = (section.rows())
        .filter(|&(op, bytes)| !MESSAGES.contains(&op) && only.is_none_or(|only| bytes == only))
        .filter_map(|(op, bytes)| Some((section.lead(library, op, bytes)?, op, bytes)))
        .collect();
    let &(least, op, bytes) = leads.iter().min_by(|one, other| one.0.total_cmp(&other.0))?;
    let mean = leads.iter().map(|lead| lead.0.ln()).sum::<f64>() / leads.len() as f64;
    Some((mean.exp(), least, format!("{op}, {}", size(bytes))))
}

fn leads(sections: &[ResultSection]) -> String {
    let row = |section: &ResultSection| {
        let (only, sizes, target) = match (section.hosts, section.is_shared_memory(), section.ranks)
        {
            (Some(_), ..) => (Some(64 << 10), "64 KiB", 2.0),
            (None, true, 5) => (None, "all sizes", 1.5),
            (None, true, 16) => (None, "all sizes", 2.0),
            (None, ..) => (None, "all sizes", 1.25),
        };
        let worst = WORST_CELL[usize::from(section.is_shared_memory())];
        let (mean, least, cell) = summary(section, OPEN_MPI, only)?;
        let sync = section.time(OPEN_MPI, "barrier", 8).zip(section.time(OURS, "sync", 8));
        let sync = sync.map(|(barrier, sync)| barrier / sync);
        Some(vec![
            format!("{}, {sizes}", section.title()),
            format!("{} (≥ {target})", judged(Some(mean), |mean| mean >= target)),
            format!("{} (≥ {worst}; {cell})", judged(Some(least), |least| least >= worst)),
            judged(sync, |lead| lead >= 1.0),
        ])
    };
    let heads = ["Cells", "Geometric mean", "Worst cell", "`MPI_Barrier` ÷ empty superstep (≥ 1)"];
    let judged =
        sections.iter().filter(|section| section.hosts.is_none() || one_rank_a_host(section));
    tables::table(1, heads.map(String::from).to_vec(), judged.filter_map(row))
}

fn means(sections: &[ResultSection]) -> String {
    let heads =
        ["Section"].into_iter().chain(LIBRARIES[OPEN_MPI..].iter().map(|library| library.1));
    let row = |section: &ResultSection| {
        let cell = |library| match summary(section, library, None) {
            Some((mean, least, cell)) => format!("{mean:.2}; {least:.2} ({cell})"),
            None => "–".to_owned(),
        };
        [section.title()].into_iter().chain((OPEN_MPI..LIBRARIES.len()).map(cell)).collect()
    };
    tables::table(1, heads.map(String::from).collect(), sections.iter().map(row))
}
