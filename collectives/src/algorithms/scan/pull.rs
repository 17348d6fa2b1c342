//! On two ranks an exclusive scan combines nothing: rank 1 pulls the vector of rank 0.
//!
//! Cost: α′ + γm.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("pull")
    .chunked(Chunked::Vector)
    .keeping(Order::Sequential)
    .needing("is only for exclusive scans on two ranks that share memory", |case, layout| {
        case.operation == Operation::Exscan && layout.ranks() == 2 && layout.can_publish()
    });

async fn run(cx: &Context<'_>, mut data: Buffers<'_>) -> Result<()> {
    match cx.comm.rank() {
        0 => cx.offer_alone(1, data.value()).await,
        _ => cx.receive_chunks(0, data.overwrite()).await,
    }
}

fn cost(model: &Model<'_>) -> Cost {
    model.pulled(model.bytes(), 1.0, 1.0)
}
