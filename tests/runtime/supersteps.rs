use superstep::testing::processes;

use crate::pattern;

#[test]
fn four_ranks_put_64_mib_to_each_other_at_once() {
    const BLOCK: usize = 64 << 20;
    processes(4, async |bsp| {
        let (area, own) = (bsp.register(vec![0u8; 3 * BLOCK]), bsp.rank());
        for distance in 1..4 {
            let (to, offset) = ((own + distance) % 4, (distance - 1) * BLOCK);
            match distance {
                1 => bsp.put(to, area, offset, &pattern(own, BLOCK)),
                _ => bsp.put_owned(to, area, offset, pattern(own, BLOCK)),
            }
        }
        bsp.sync().await?;
        for (index, block) in bsp[area].chunks(BLOCK).enumerate() {
            assert!(block == pattern((own + 3 - index) % 4, BLOCK));
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn an_empty_put_or_get_does_nothing_whatever_its_arguments() {
    processes(2, async |bsp| {
        let area = bsp.register(Vec::<u64>::new());
        bsp.deregister(area);
        bsp.sync().await?;
        bsp.put(99, area, usize::MAX, &[]);
        bsp.put_from(99, area, 7, area, 9..9);
        let ticket = bsp.get(99, area, 5..5);
        bsp.sync().await?;
        assert!(bsp.redeem(ticket)?.is_empty());
        Ok(())
    })
    .unwrap();
}

#[test]
fn areas_can_be_borrowed_together_and_put_from_while_they_change() {
    let sums = processes(2, async |bsp| {
        let (x, y) = (bsp.register(vec![1u32, 2, 3]), bsp.register(vec![0f64; 3]));
        let (to, scale) = (bsp.next(), bsp.rank() as u32 + 2);
        let (values, mut puts) = bsp.edit(x);
        for (index, value) in values.iter_mut().enumerate() {
            *value *= scale;
            puts.put(to, y, index, &[f64::from(*value)]);
        }
        bsp.sync().await?;
        let (x, y) = bsp.areas_mut((x, y));
        Ok(x.iter().zip(y).map(|(x, y)| f64::from(*x) + 10.0 * *y).collect::<Vec<_>>())
    });
    assert_eq!(sums.unwrap(), [[32.0, 64.0, 96.0], [23.0, 46.0, 69.0]]);
}

#[test]
fn borrowing_one_area_twice_panics() {
    let error = processes(1, async |bsp| {
        let area = bsp.register(vec![0u8]);
        bsp.areas_mut((area, area));
        Ok(())
    });
    assert!(error.unwrap_err().to_string().contains("the same area twice"));
}

#[test]
fn time_counts_seconds() {
    processes(1, async |bsp| {
        let (before, start) = (std::time::Instant::now(), bsp.time());
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert!((0.02..=before.elapsed().as_secs_f64() + 1.0).contains(&(bsp.time() - start)));
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_put_allocates_nothing_once_its_buffer_has_grown() {
    let allocations = processes(2, async |bsp| {
        let (area, mut allocations) = (bsp.register(vec![0u64; 2000]), vec![]);
        for _ in 0..2 {
            let puts = || (0..1000).for_each(|index| bsp.put(bsp.next(), area, 2 * index, &[1]));
            allocations.push(allocation_counter::measure(puts).count_total);
            bsp.sync().await?;
        }
        Ok(allocations)
    });
    assert!(allocations.unwrap().iter().all(|counts| counts[0] < 20 && counts[1] == 0));
}
