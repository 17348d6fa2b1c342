//! The examples, under `bsprun`, and the manual that shows them.

mod manual;
#[path = "../support/mod.rs"]
mod support;

use std::collections::{BTreeMap, HashMap};

use support::{Launch, bsprun, example};

/// What the example prints if it succeeds, or else its errors.
fn run(ranks: usize, name: &str, arguments: &[&str]) -> Result<String, String> {
    let ended =
        bsprun().args(["-npes", &ranks.to_string()]).arg(example(name)).args(arguments).finish();
    if ended.status == Some(0) { Ok(ended.stdout) } else { Err(ended.stderr) }
}

fn count_kmers(ranks: usize, file: &[u8], k: usize) -> Result<String, String> {
    let fasta = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&fasta, file).unwrap();
    run(ranks, "kmer_count", &[fasta.path().to_str().unwrap(), &k.to_string()])
}

#[test]
fn the_inner_product_is_the_sum_of_squares() {
    for ranks in [1, 5] {
        let printed = run(ranks, "inner_product", &["100"]).unwrap();
        assert_eq!(printed, "the inner product is 338350: correct\n");
    }
}

#[test]
fn sample_sort_sorts_any_number_of_keys() {
    for (ranks, each) in [(1, 100), (4, 0), (5, 1), (7, 3000)] {
        let printed = run(ranks, "sample_sort", &[&each.to_string()]).unwrap();
        assert!(printed.starts_with(&format!("{} keys sorted", ranks * each)), "{printed}");
    }
}

#[test]
fn conjugate_gradients_converge_even_with_idle_ranks() {
    for (ranks, side) in [(1, "8"), (3, "20"), (6, "2")] {
        let printed = run(ranks, "conjugate_gradients", &[side]).unwrap();
        assert!(printed.ends_with("correct\n"), "{printed}");
    }
}

#[test]
fn the_kmer_spectrum_is_that_of_counting_strings() {
    let letter = |index: u64| b"ACGTACGTACGTACGTN"[(index * index * 31 + index / 7) as usize % 17];
    let sequences: Vec<Vec<u8>> =
        [0..3000, 3000..3003, 4000..9000].map(|range| range.map(letter).collect()).into();
    let complement = |base: &u8| b"TGCA"[b"ACGT".iter().position(|known| known == base).unwrap()];
    let mut counts = HashMap::<Vec<u8>, usize>::new();
    for kmer in sequences.iter().flat_map(|sequence| sequence.windows(6)) {
        if !kmer.contains(&b'N') {
            let reverse: Vec<u8> = kmer.iter().rev().map(complement).collect();
            *counts.entry(reverse.min(kmer.to_vec())).or_default() += 1;
        }
    }
    let mut spectrum = BTreeMap::<usize, usize>::new();
    for &count in counts.values() {
        *spectrum.entry(count).or_default() += 1;
    }
    let rows: String = spectrum.iter().map(|(seen, kmers)| format!("{seen}\t{kmers}\n")).collect();

    let record = |sequence: &Vec<u8>| [b">read\n", &sequence[..], b"\n"].concat();
    let printed =
        count_kmers(5, &sequences.iter().flat_map(record).collect::<Vec<u8>>(), 6).unwrap();
    assert!(printed.starts_with(&format!("times seen\tk-mers\n{rows}")), "{printed}");
}

#[test]
fn fasta_reads_alike_however_it_was_saved() {
    let clean = ">one\nACGTAC\nGTTT\n>two\nAAAC\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved: [Vec<u8>; 5] = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        clean.replace('\n', "\r").into(),
        format!("; a comment\n\n{}", clean.to_lowercase().replace('\n', " \n\n").trim_end()).into(),
        b">caf\xe9\nACG TAC\nGTTT\n>two\nAAAC".into(),
        utf16,
    ];
    for file in saved {
        let printed = count_kmers(2, &file, 4).unwrap();
        assert_eq!(printed, "times seen\tk-mers\n1\t2\n2\t3\n8 4-mers, 5 distinct: correct\n");
    }
    assert!(count_kmers(2, b"@read\nACGT\n", 4).unwrap_err().contains("this is not FASTA"));
}

#[test]
fn heat_on_any_grid_is_the_sequential_heat() {
    for (ranks, side, shape) in
        [(1, "5", "[1, 1, 1]"), (8, "9", "[2, 2, 2]"), (5, "3", "[5, 1, 1]")]
    {
        let printed = run(ranks, "heat", &[side, "6"]).unwrap();
        assert!(printed.ends_with(&format!("after 6 steps on {shape} ranks\n")), "{printed}");
    }
}

#[test]
fn the_task_farm_finds_the_longest_chain_below_1000() {
    for ranks in [1, 3, 12] {
        assert_eq!(
            run(ranks, "task_farm", &["9"]).unwrap(),
            "the chain from 871 has 179 numbers\n"
        );
    }
}
