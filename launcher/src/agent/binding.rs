//! Which cores each of a host's ranks is tied to.

use crate::linux::Core;
use crate::wire::{Binding, Rank};

/// The cores of each rank, or none for one that is not tied; and what could not be done as asked.
pub(super) fn assign(
    binding: Binding,
    ranks: &[Rank],
    cores: &[Core],
) -> (Vec<Vec<Core>>, Option<String>) {
    let sockets = Vec::from_iter(cores.chunk_by(|one, other| one.socket == other.socket));
    let mut warning = None;
    let groups = match binding {
        Binding::None => Vec::new(),
        Binding::Core => groups_of(1, &sockets),
        Binding::Socket => sockets.iter().map(|socket| socket.to_vec()).collect(),
        Binding::Cores(count) => groups_of(count, &sockets),
    };
    if let Binding::Cores(count) = binding
        && groups.len() < ranks.len()
    {
        warning = Some(format!(
            "--cpus-per-rank {count} needs {} cores, and there are {}",
            count.saturating_mul(ranks.len()),
            cores.len()
        ));
    }
    let mut shares = groups.iter().cycle();
    let of_rank = |rank: &Rank| {
        let share = shares.next().cloned().unwrap_or_default();
        match from_rankfile(rank, cores, &sockets) {
            Some(listed) if listed.is_empty() => share,
            Some(listed) => listed,
            None => {
                let number = rank.number;
                warning.get_or_insert(format!("rank {number} is not tied: its cores do not exist"));
                Vec::new()
            }
        }
    };
    (ranks.iter().map(of_rank).collect(), warning)
}

/// First those that fit in a socket, then those made of what the sockets have left.
fn groups_of(count: usize, sockets: &[&[Core]]) -> Vec<Vec<Core>> {
    let left = sockets.iter().flat_map(|socket| socket.chunks_exact(count).remainder());
    let left = Vec::from_iter(left.cloned());
    let whole = sockets.iter().copied().chain([&left[..]]);
    whole.flat_map(|cores| cores.chunks_exact(count)).map(<[Core]>::to_vec).collect()
}

fn from_rankfile(rank: &Rank, cores: &[Core], sockets: &[&[Core]]) -> Option<Vec<Core>> {
    let mut listed = Vec::new();
    for (socket, range) in &rank.cores {
        let among = socket.map_or(Some(cores), |socket| sockets.get(socket).copied())?;
        listed.extend_from_slice(range.clone().map_or(Some(among), |range| among.get(range))?);
    }
    Some(listed)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The processors of each rank on two sockets of three cores, and whether there was a warning.
    fn tie(binding: Binding, ranks: &[Rank]) -> (Vec<Vec<usize>>, bool) {
        let cores =
            [0, 1, 2, 3, 4, 5].map(|cpu| Core { socket: cpu as i64 / 3, processors: vec![cpu] });
        let (shares, warning) = assign(binding, ranks, &cores);
        let processors =
            |share: Vec<Core>| share.into_iter().flat_map(|it| it.processors).collect();
        (shares.into_iter().map(processors).collect(), warning.is_some())
    }

    #[test]
    fn a_rank_spans_sockets_only_if_it_must() {
        let ranks = vec![Rank { number: 0, program: 0, cores: Vec::new() }; 4];
        let pairs = vec![vec![0, 1], vec![3, 4], vec![2, 5], vec![0, 1]];
        assert_eq!(tie(Binding::Cores(2), &ranks[..3]), (pairs[..3].to_vec(), false));
        assert_eq!(tie(Binding::Cores(2), &ranks), (pairs, true));
        assert_eq!(tie(Binding::Cores(4), &ranks[..1]), (vec![vec![0, 1, 2, 3]], false));
        assert_eq!(tie(Binding::Cores(7), &ranks[..1]), (vec![vec![]], true));
        assert_eq!(tie(Binding::Socket, &ranks[..2]), (vec![vec![0, 1, 2], vec![3, 4, 5]], false));
    }

    #[test]
    fn a_rankfile_counts_within_a_socket_or_through_all() {
        let of = |socket, cores| {
            tie(Binding::None, &[Rank { number: 0, program: 0, cores: vec![(socket, cores)] }])
        };
        assert_eq!(of(Some(1), Some(0..=1)), (vec![vec![3, 4]], false));
        assert_eq!(of(None, Some(2..=3)), (vec![vec![2, 3]], false));
        assert_eq!(of(Some(1), None), (vec![vec![3, 4, 5]], false));
        assert_eq!(of(Some(2), None), (vec![vec![]], true));
    }
}
