//! A butterfly of degree k, in supersteps, after Gerbessiotis: the ranks whose numbers differ in digit
//! i exchange the totals of their groups of kⁱ ranks. A group that lacks ranks is the last, so nobody needs
//! its total.
//!
//! Keeps rank order.
//! Cost: ⌈log_k p⌉ (L + (k − 1)gm + kγm).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("butterfly").with_degree().keeping(Order::Rank).only_inclusive().only_by_name();

async fn run(cx: &Context<'_>, mut data: Buffers<'_>) -> Result<()> {
    let ((rank, p), len) = (cx.rank_and_size(), data.len());
    let rows = Blocks::equal(len, cx.degree);
    let mut bsp = Bsp::new(cx.comm);
    let totals = bsp.register(vec![0u8; cx.degree * len]);
    let mut total = data.value().to_vec();

    for span in powers(cx.degree, p) {
        let digit = rank / span % cx.degree;
        let partners = (rank - digit * span..p).step_by(span).take(cx.degree);
        let count = partners.len();
        for partner in partners {
            bsp.put(partner, totals, digit * len, &total);
        }
        bsp.sync().await?;

        cx.operator.scan(&mut bsp[totals][rows.span(0..count)], count);
        total.copy_from_slice(&bsp[totals][rows.get(count - 1)]);
        if digit > 0 {
            data.prepend(cx.operator, &bsp[totals][rows.get(digit - 1)]);
        }
    }
    data.copy_to_output();
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, m) = (model.layout.ranks(), model.bytes());
    let partners =
        powers(model.degree, p).map(|span| p.div_ceil(span).min(model.degree) as f64 - 1.0);
    partners.map(|partners| model.superstep(partners, partners * p as f64, m)).sum()
}
