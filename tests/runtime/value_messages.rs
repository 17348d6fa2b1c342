//! `send_value` and `recv_value`, and the ranks of a host.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use superstep::Error;
use superstep::testing::{Simulated, simulated};

use crate::support::on_every_transport;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Order {
    Stop,
    Move { to: [f64; 2], name: Option<String> },
    Batch(Vec<Order>, BTreeMap<u8, (i64, bool)>),
}

fn order(number: usize) -> Order {
    match number % 3 {
        0 => Order::Stop,
        1 => Order::Move {
            to: [number as f64, 0.5],
            name: (number > 9).then(|| "é".repeat(number.pow(3))),
        },
        _ => Order::Batch((0..number % 5).map(order).collect(), [(1, (-7, true))].into()),
    }
}

#[test]
fn values_of_changing_types_arrive_from_anyone() {
    for job in on_every_transport(3) {
        let outcome = job.run(async |bsp| {
            for number in 0..40 {
                if bsp.rank() > 0 {
                    bsp.send_value(0, number as u32, &order(number + bsp.rank())).await?;
                    bsp.send_value(0, 99, &(number, "pair")).await?;
                    continue;
                }
                for _ in 0..2 {
                    let (envelope, received) = bsp.recv_value(None, number as u32).await?;
                    assert_eq!(order(number + envelope.source), received);
                    let (_, pair) = bsp.recv_value(envelope.source, None).await?;
                    assert_eq!((number, "pair".to_owned()), pair);
                }
            }
            Ok(())
        });
        assert_eq!(outcome, Ok(vec![(); 3]));
    }
}

#[test]
fn a_message_of_another_type_is_an_error_that_leaves_the_team_sound() {
    let errors = simulated(1, async |bsp| {
        bsp.send_value(0, 1, "text").await?;
        bsp.send(0, 2, &[1.5f32]).await?;
        bsp.send(0, 3, &[255u8; 9]).await?;
        let mut errors = Vec::new();
        for _ in 0..3 {
            errors.push(bsp.recv_value::<Order>(0, None).await.unwrap_err());
        }
        Ok(errors)
    });
    let errors = errors.unwrap().remove(0);
    assert!(errors.iter().all(|error| matches!(error, Error::Mismatch(_))));
    assert!(errors[0].to_string().contains("from rank 0 with tag 1, cannot decode"), "{errors:?}");
    assert!(errors[1].to_string().contains("a slice of f32, and not a value"), "{errors:?}");
}

#[test]
fn ranks_find_those_of_their_host_within_any_team() {
    use superstep::prelude::*;
    let seen = Simulated::new(5).hosts(&[3, 1, 3, 3, 1]).run(async |bsp| {
        let mates = bsp.local_team().allgather_values(bsp.rank()).await?;
        let reversed = bsp.split(u64::from(bsp.rank() == 2), -(bsp.rank() as i64)).await?;
        Ok((
            bsp.local_rank(),
            bsp.local_size(),
            mates,
            reversed.local_rank(),
            reversed.local_size(),
        ))
    });
    let seen = seen.unwrap();
    assert_eq!(seen[3], (2, 3, vec![0, 2, 3], 0, 2));
    assert_eq!(seen[1], (0, 2, vec![1, 4], 1, 2));
}
