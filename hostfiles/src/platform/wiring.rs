//! A cluster's `topo_parameters`.

use superstep_routing::{Dragonfly, FatTree, Level, Torus, Wiring};

use super::units;
use crate::error::quote;

/// Of a torus, or levels of a fat tree. With two hosts each, fewer reach the limit on hosts.
const MAX_DIMENSIONS: usize = 32;

pub(super) type Parser = fn(&str) -> Result<Wiring, String>;

/// Lists of numbers, as in `2;4,4`.
fn lists(text: &str) -> Result<Vec<Vec<usize>>, String> {
    let list = |list: &str| match list.split(',').nth(MAX_DIMENSIONS) {
        Some(_) => Err(format!("a list has more than {MAX_DIMENSIONS} numbers")),
        None => list.split(',').map(units::count).collect(),
    };
    text.splitn(5, ';').map(list).collect()
}

pub(super) fn torus(text: &str) -> Result<Wiring, String> {
    match <[_; 1]>::try_from(lists(text)?) {
        Ok([lengths]) => Ok(Wiring::Torus(Torus(lengths))),
        Err(_) => Err(format!("{} is not the lengths of a torus, such as 4,4,2", quote(text))),
    }
}

pub(super) fn fat_tree(text: &str) -> Result<Wiring, String> {
    match &lists(text)?[..] {
        [count, rest @ ..] if rest.len() == 3 && rest.iter().all(|list| *count == [list.len()]) => {
            let level =
                |at| Level { children: rest[0][at], parents: rest[1][at], cables: rest[2][at] };
            Ok(Wiring::FatTree(FatTree((0..count[0]).map(level).collect())))
        }
        _ => Err(format!(
            "{} is not LEVELS;CHILDREN;PARENTS;LINKS with a number for each level in each list, \
             such as 2;4,4;1,2;1,2",
            quote(text)
        )),
    }
}

pub(super) fn dragonfly(text: &str) -> Result<Wiring, String> {
    let lists = lists(text)?;
    let [&[groups, blue], &[chassis, black], &[blades, green], &[hosts]] =
        Vec::from_iter(lists.iter().map(Vec::as_slice))[..]
    else {
        let form = "GROUPS,LINKS;CHASSIS,LINKS;BLADES,LINKS;HOSTS, such as 3,4;4,3;5,1;2";
        return Err(format!("{} is not {form}", quote(text)));
    };
    if groups > blades {
        return Err(format!("{groups} groups need as many blades in a chassis, not {blades}"));
    }
    let (groups, chassis, blades) = ((groups, blue), (chassis, black), (blades, green));
    Ok(Wiring::Dragonfly(Dragonfly { groups, chassis, blades, hosts }))
}
