//! Arrays, complex numbers, half floats and ndarray.

use half::{bf16, f16};
use ndarray::{Array2, Array3, s};
use num_complex::Complex64;
use superstep::prelude::*;
use superstep::testing::simulated;

#[test]
fn operators_take_arrays_complex_numbers_and_half_floats() {
    simulated(3, async |bsp| {
        let rank = bsp.rank() as f64;
        let (mut forces, mut corners) = ([[rank, 1.0, -rank]; 2], [[[rank as i32, -1]; 2]]);
        bsp.allreduce(&mut forces, Sum).await?;
        bsp.allreduce(&mut corners, Max).await?;
        assert_eq!((forces, corners), ([[3.0, 3.0, -3.0]; 2], [[[2, -1]; 2]]));

        let mut product = [Complex64::new(rank, 1.0)];
        bsp.allreduce(&mut product, Product).await?;
        assert_eq!(product, [Complex64::new(-3.0, 1.0)]);

        let mut sum = [f16::from_f64(rank + 0.5)];
        let mut least = [if rank == 0.0 { bf16::NAN } else { bf16::from_f64(rank) }];
        bsp.allreduce(&mut sum, Sum).await?;
        bsp.allreduce(&mut least, Min).await?;
        assert_eq!((sum[0].to_f64(), least[0].to_f64()), (4.5, 1.0));
        Ok(())
    })
    .unwrap();
}

#[test]
fn strided_views_change_in_place_and_leave_the_rest() {
    let numbered = |(x, y, z)| (100 * x + 10 * y + z) as u32;
    simulated(2, async |bsp| {
        let mut cube = Array3::from_shape_fn((4, 3, 5), numbered);
        bsp.allreduce(&mut cube.slice_mut(s![..;-2, 1, 1..]).elements_mut(), Sum).await?;
        let factor = |(x, y, z)| if x % 2 == 1 && y == 1 && z >= 1 { 2 } else { 1 };
        assert_eq!(cube, Array3::from_shape_fn((4, 3, 5), |cell| numbered(cell) * factor(cell)));

        let plane = cube.slice(s![0, .., ..]);
        let mut transposed = Array2::<u32>::zeros((5, 3));
        bsp.send(bsp.next(), 0, &plane.elements()).await?;
        bsp.recv_into(bsp.next(), 0, &mut transposed.view_mut().reversed_axes().elements_mut())
            .await?;
        assert_eq!(transposed, plane.t());
        assert_eq!(plane.elements().as_ptr(), plane.as_ptr());
        Ok(())
    })
    .unwrap();
}
