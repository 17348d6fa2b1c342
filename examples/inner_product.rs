//! The inner product of two distributed vectors, in one superstep.
//!
//! `bsprun -npes 4 inner_product [LENGTH]`

use superstep::Error;

fn main() -> superstep::Result<()> {
    let length: u64 = std::env::args()
        .nth(1)
        .map_or(Ok(1_000_000), |text| text.parse())
        .map_err(|error| Error::other(format!("LENGTH: {error}")))?;
    superstep::run(async |bsp| {
        // Both vectors are 1, 2, …, n, dealt round the ranks.
        let own: u128 = (1 + bsp.rank() as u64..=length)
            .step_by(bsp.size())
            .map(|x| u128::from(x).pow(2))
            .sum();

        let partial_sums = bsp.register(vec![0u128; bsp.size()]);
        for to in 0..bsp.size() {
            bsp.put(to, partial_sums, bsp.rank(), &[own]);
        }
        bsp.sync().await?;

        let (product, n) = (bsp[partial_sums].iter().sum::<u128>(), u128::from(length));
        if product != n * (n + 1) * (2 * n + 1) / 6 {
            return Err(bsp.abort(format!("{product} is not the sum of the squares up to {n}")));
        }
        if bsp.rank() == 0 {
            println!("the inner product is {product}: correct");
        }
        Ok(())
    })
}
