//! The built-in operators, unusual elements, and the bits of floating-point results.

use bytemuck::{Pod, Zeroable};
use superstep::Signature;
use superstep::prelude::*;
use superstep::testing::{Processes, processes};
use superstep_collectives::raw::tuning::{Case, Layout, Operation};
use superstep_collectives::raw::{Collective, WholeOperator};

#[test]
fn built_in_operators_give_what_their_names_say() {
    processes(3, async |bsp| {
        macro_rules! check {
            ($operator:expr, $inputs:expr, $expected:expr) => {
                let mut data = [$inputs[bsp.rank()]; 37];
                bsp.allreduce(&mut data, $operator).await?;
                assert_eq!(data, [$expected; 37], stringify!($operator));
            };
        }
        check!(Sum, [1.5f32, 2.0, -0.25], 3.25);
        check!(Sum, [200u8, 50, 10], 4);
        check!(Product, [3i64, -4, 5], -60);
        check!(Product, [0.5f64, 3.0, 4.0], 6.0);
        check!(Min, [3i16, -4, 5], -4);
        check!(Max, [3u128, 9, 5], 9);
        check!(Min, [f64::NAN, 2.0, 1.0], 1.0);
        check!(Max, [1.0f32, 2.0, f32::NAN], 2.0);
        check!(BitAnd, [0b1110u32, 0b0111, 0b0110], 0b0110);
        check!(BitOr, [0b1000usize, 0b0001, 0b0001], 0b1001);
        check!(BitXor, [0b1100i8, 0b0110, 0b0001], 0b1011);
        check!(LogicalAnd, [2i32, 4, 8], 1);
        check!(LogicalAnd, [2i32, 0, 8], 0);
        check!(LogicalOr, [0u16, 0, 8], 1);
        check!(LogicalXor, [2u64, 4, 0], 0);
        check!(Commutative(|a: u32, b: u32| a + b + 1), [1, 2, 3], 8);
        check!(|first: u32, _| first, [1, 2, 3], 1);
        let found = [Indexed::new(2f32, 9), Indexed::new(f32::NAN, 0), Indexed::new(2.0, 4)];
        check!(ArgMin, found, Indexed::new(2.0, 4));
        check!(ArgMax, found, Indexed::new(2.0, 4));
        let found = [Indexed::new(5u8, 0), Indexed::new(1, 1), Indexed::new(7, 2)];
        check!(ArgMin, found, Indexed::new(1, 1));
        check!(ArgMax, found, Indexed::new(7, 2));
        Ok(())
    })
    .unwrap();
}

#[test]
fn elements_may_have_any_size_and_alignment() {
    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
    #[repr(C, align(256))]
    struct Line([u64; 32]);

    processes(4, async |bsp| {
        for algorithm in ["knomial", "doubling", "direct"] {
            let team = bsp.using(Algorithm::named(algorithm).chunk(7));
            let (input, mut output) = ([Line([bsp.rank() as u64; 32]); 5], [Line([0; 32]); 5]);
            team.allreduce_into(&input, &mut output, |a: Line, b: Line| {
                Line([a.0[0] + b.0[31]; 32])
            })
            .await?;
            assert_eq!(output, [Line([6; 32]); 5]);

            let mut odd = [[bsp.rank() as u8; 3]; 11];
            team.allreduce(&mut odd, |a: [u8; 3], b: [u8; 3]| [a[0], a[1] + b[1], b[2]]).await?;
            assert_eq!(odd, [[0, 6, 3]; 11]);

            team.allreduce(&mut [(); 3], |(), ()| ()).await?;
        }
        bsp.alltoall(&[(); 8], &mut [(); 8]).await
    })
    .unwrap();
}

/// Terms whose sum depends on their grouping.
fn terms(rank: usize, len: usize) -> Vec<f64> {
    (0..len)
        .map(|index| ((rank * 7 + index) as f64).sin() * 10f64.powi(((rank + index) % 9) as i32))
        .collect()
}

#[test]
fn every_allreduce_gives_all_ranks_the_same_bits() {
    let sums = processes(7, async |bsp| {
        let (case, layout, mut sums) =
            (Case::new(Operation::Allreduce, 0), Layout::of(bsp), Vec::new());
        for entry in
            case.operation.algorithms().iter().filter(|entry| entry.applies(&case, &layout))
        {
            for degree in [2, 3] {
                let mut sum = terms(bsp.rank(), 50);
                bsp.using(Algorithm::named(entry.name).degree(degree))
                    .allreduce(&mut sum, Sum)
                    .await?;
                sums.push(bytemuck::cast_vec::<f64, u64>(sum));
            }
        }
        Ok(sums)
    })
    .unwrap();
    assert!(sums.iter().all(|of_rank| *of_rank == sums[0]));
    assert!(sums[0].iter().any(|sum| *sum != sums[0][0]), "the terms must be sensitive to order");
}

#[test]
fn the_reproducible_setting_gives_the_bits_of_a_loop() {
    let job = Processes::new(7).setting("BSP_COLL_REPRODUCIBLE", "yes");
    job.run(async |bsp| {
        for len in [50, 20_000] {
            let add = |sum: Vec<f64>, rank| {
                sum.iter().zip(terms(rank, len)).map(|(a, b)| a + b).collect()
            };
            let (mut sum, mut prefix) = (terms(bsp.rank(), len), terms(bsp.rank(), len));
            let expected = (1..7).fold(terms(0, len), add);
            for (index, &term) in sum.iter().enumerate().take(9) {
                assert_eq!(bsp.allreduce_value(term, Sum).await?, expected[index]);
            }
            bsp.allreduce(&mut sum, Sum).await?;
            bsp.scan(&mut prefix, Sum).await?;
            assert!(sum == expected && prefix == (1..=bsp.rank()).fold(terms(0, len), add));
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn whole_operands_are_never_split() {
    // Joins two words of up to 9 letters.
    let join = |result: &mut [u8], left: &[u8], right: &[u8]| {
        assert!(
            matches!(result.len(), 9 | 1_500_001)
                && left.len() == result.len()
                && right.len() == result.len()
        );
        let letters = left[..9].iter().chain(&right[..9]).filter(|&&letter| letter != 0);
        result.fill(0);
        for (byte, &letter) in result.iter_mut().zip(letters) {
            *byte = letter;
        }
    };
    processes(5, async |bsp| {
        let call = Collective::new(bsp.comm(), Signature::new("whole"));
        let join = WholeOperator::new(bsp, join);
        for len in [9, 1_500_001] {
            let (mut input, mut output) = (vec![0; len], vec![1; len]);
            input[0] = b'a' + bsp.rank() as u8;
            call.allreduce(Some(&input), &mut output, &join).await?;
            assert_eq!(&output[..6], b"abcde\0");
            call.scan(Some(&input), &mut output, &join).await?;
            assert_eq!(output[..bsp.rank() + 2], [&b"abcde"[..=bsp.rank()], &[0]].concat());
        }
        call.allreduce(Some(&[]), &mut [], &join).await
    })
    .unwrap();
}
