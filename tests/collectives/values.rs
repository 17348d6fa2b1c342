//! Collectives on serde values.

use std::collections::BTreeMap;

use superstep::prelude::*;
use superstep::testing::processes;

/// Words of very different lengths, one of them empty and one too long to go with its length.
fn word(rank: usize) -> String {
    format!("é{rank}").repeat([1, 0, 3, 2000][rank % 4])
}

fn join(left: String, right: String) -> String {
    left + &right
}

#[test]
fn every_value_form_equals_the_sequential_answer() {
    for p in [1, 2, 7] {
        processes(p, async |bsp| {
            let rank = bsp.rank();
            let words: Vec<_> = (0..p).map(word).collect();
            for team in [bsp.using("auto"), bsp.reproducible()] {
                for root in 0..p {
                    let is_root = rank == root;
                    assert_eq!(
                        team.bcast_value(root, is_root.then(|| word(root))).await?,
                        word(root)
                    );
                    assert_eq!(
                        team.reduce_value(root, word(rank), join).await?,
                        is_root.then(|| words.concat())
                    );
                    assert_eq!(
                        team.gather_values(root, word(rank)).await?,
                        is_root.then(|| words.clone())
                    );
                    assert_eq!(
                        team.scatter_values(root, is_root.then(|| words.clone())).await?,
                        word(rank)
                    );
                }
                assert_eq!(team.allreduce_value(word(rank), join).await?, words.concat());
                assert_eq!(team.scan_value(word(rank), join).await?, words[..=rank].concat());
                assert_eq!(
                    team.exscan_value(word(rank), join).await?,
                    (rank > 0).then(|| words[..rank].concat())
                );
                assert_eq!(team.allgather_values(word(rank)).await?, words);

                let outgoing: Vec<_> = (0..p).map(|to| word(rank * p + to)).collect();
                let incoming: Vec<_> = (0..p).map(|from| word(from * p + rank)).collect();
                assert_eq!(team.alltoall_values(outgoing.clone()).await?, incoming);
                assert_eq!(team.reduce_scatter_values(outgoing, join).await?, incoming.concat());
            }
            Ok(())
        })
        .unwrap();
    }
}

#[test]
fn maps_booleans_and_units_are_values() {
    processes(4, async |bsp| {
        let merge = |mut left: BTreeMap<bool, usize>, right: BTreeMap<bool, usize>| {
            for (key, count) in right {
                *left.entry(key).or_default() += count;
            }
            left
        };
        let counts = bsp.allreduce_value(BTreeMap::from([(bsp.rank() == 2, 1)]), merge).await?;
        assert_eq!(counts, BTreeMap::from([(false, 3), (true, 1)]));
        assert!(bsp.allreduce_value(bsp.rank() == 2, LogicalOr).await?);
        assert!(!bsp.allreduce_value(bsp.rank() == 2, LogicalAnd).await?);
        assert_eq!(bsp.allgather_values(()).await?.len(), 4);
        let least =
            bsp.allreduce_value(Indexed::new(bsp.rank().abs_diff(2), bsp.rank()), ArgMin).await?;
        assert_eq!((least.value(), least.index()), (0, 2));
        Ok(())
    })
    .unwrap();
}
