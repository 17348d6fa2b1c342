//! Counts the k-mers of a FASTA file on the aggregator, as the first stage of an assembler does.
//!
//! Each rank takes every p-th k-mer and sends it to the rank that its hash names. A k-mer and its
//! reverse complement count as one, and k-mers with a letter other than A, C, G or T are left out.
//! `bsprun -npes 4 kmer_count FILE [K]`; on a cluster, add `--stage FILE`.

use std::collections::{BTreeMap, HashMap};

use superstep::prelude::*;
use superstep::{Aggregator, Error, Result};

const USAGE: &str = "usage: kmer_count FILE [K], with K from 1 to 32";

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or_else(|| Error::other(USAGE))?;
    let k = arguments
        .next()
        .map_or(Some(21), |text| text.parse().ok())
        .filter(|k| (1..=32).contains(k))
        .ok_or_else(|| Error::other(USAGE))?;
    superstep::run(async |bsp| {
        let sequences =
            read_fasta(&path).map_err(|cause| Error::other(format!("{path}: {cause}")))?;
        let all = || sequences.iter().flat_map(|sequence| kmers(sequence, k));
        let (rank, size) = (bsp.rank(), bsp.size());
        let owner = |kmer: u64| (kmer.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % size;

        let mut counts: HashMap<u64, u64> = HashMap::new();
        let mut aggregator = Aggregator::new(bsp, |_, kmer: u64, _| {
            *counts.entry(kmer).or_default() += 1;
            Ok(())
        });
        for kmer in all().skip(rank).step_by(size) {
            aggregator.send(owner(kmer), &kmer).await?;
        }
        aggregator.finish().await?;

        // The check: alone, and by sorting, each rank counts the k-mers that it owns.
        let mut own: Vec<u64> = all().filter(|&kmer| owner(kmer) == rank).collect();
        own.sort_unstable();
        let runs = || own.chunk_by(u64::eq);
        if runs().count() != counts.len()
            || runs().any(|run| counts.get(&run[0]) != Some(&(run.len() as u64)))
        {
            return Err(bsp.abort("the counts differ from those made alone"));
        }

        let mut spectrum: BTreeMap<u64, u64> = BTreeMap::new();
        counts.values().for_each(|&count| *spectrum.entry(count).or_default() += 1);
        let merge = |mut left: BTreeMap<u64, u64>, right: BTreeMap<u64, u64>| {
            right.into_iter().for_each(|(count, kmers)| *left.entry(count).or_default() += kmers);
            left
        };
        if let Some(spectrum) = bsp.reduce_value(0, spectrum, merge).await? {
            println!("times seen\tk-mers");
            spectrum.iter().for_each(|(count, kmers)| println!("{count}\t{kmers}"));
            let total: u64 = spectrum.iter().map(|(count, kmers)| count * kmers).sum();
            println!("{total} {k}-mers, {} distinct: correct", spectrum.values().sum::<u64>());
        }
        Ok(())
    })
}

fn read_fasta(path: &str) -> Result<Vec<String>, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let mut sequences: Vec<String> = Vec::new();
    for line in text
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with([';', '#']))
    {
        match sequences.last_mut() {
            _ if line.starts_with('>') => sequences.push(String::new()),
            Some(sequence) => sequence.extend(line.split_whitespace()),
            None => {
                return Err("this is not FASTA, which begins with a line like `>name`".to_owned());
            }
        }
    }
    Ok(sequences)
}

/// The lesser of each k-mer and its reverse complement, at two bits a base.
fn kmers(sequence: &str, k: usize) -> impl Iterator<Item = u64> {
    let (mask, mut forward, mut reverse, mut run) = (u64::MAX >> (64 - 2 * k), 0, 0, 0);
    sequence.bytes().filter_map(move |letter| {
        let Some(base) = b"ACGT".iter().position(|&base| base == letter.to_ascii_uppercase())
        else {
            run = 0;
            return None;
        };
        forward = (forward << 2 | base as u64) & mask;
        reverse = reverse >> 2 | (3 - base as u64) << (2 * (k - 1));
        run += 1;
        (run >= k).then(|| forward.min(reverse))
    })
}
