//! Spanning trees of a team, as one rank sees them.
//!
//! A tree has two levels of the same shape: one joins a leader from each host, and one joins the
//! host's other ranks to it. So data enters and leaves a host through one rank.

mod flow;
mod shape;

use std::ops::Range;

pub(crate) use shape::TreeShape;

use super::Context;
use crate::model::{Groups, Order};

/// One rank's neighbours in a tree.
///
/// In an [ordered](Tree::ordered) tree every subtree is a range of ranks. In others, the ranges
/// mean nothing.
pub(crate) struct Tree {
    pub parent: Option<usize>,
    /// This rank's subtree.
    pub ranks: Range<usize>,
    /// Nearest first: each one's subtree borders on this rank and the subtrees before it.
    pub children: Vec<Branch>,
}

/// A child and its subtree.
#[derive(Clone)]
pub(crate) struct Branch {
    pub rank: usize,
    pub ranks: Range<usize>,
}

impl Tree {
    /// The best tree under the call's root that its operator allows.
    pub fn new(cx: &Context<'_>, shape: TreeShape) -> Tree {
        match cx.order {
            Order::Any => {
                Tree::two_levels(cx.layout.by_host(), cx.comm.rank(), cx.root, |count, root, me| {
                    shape.rotated(count, root, me)
                })
            }
            _ => Tree::ordered(cx, shape),
        }
    }

    /// A tree under the call's root that keeps ranks in order.
    pub fn ordered(cx: &Context<'_>, shape: TreeShape) -> Tree {
        Tree::in_order(cx.layout.in_order(), shape, cx.comm.rank(), cx.root)
    }

    pub fn in_order(runs: &Groups, shape: TreeShape, rank: usize, root: usize) -> Tree {
        Tree::two_levels(runs, rank, root, |count, root, me| shape.build(count, root, me))
    }

    /// Only the lower level: the tree of this rank's group, under its first rank.
    pub fn within(groups: &Groups, shape: TreeShape, rank: usize) -> Tree {
        let members = groups.members(groups.group_of(rank));
        let tree = shape.build(members.len(), 0, groups.index_of(rank));
        tree.renumbered(|index| members[index], |bound| bound)
    }

    fn two_levels(
        groups: &Groups,
        rank: usize,
        root: usize,
        level: impl Fn(usize, usize, usize) -> Tree,
    ) -> Tree {
        let leader =
            |group| if group == groups.group_of(root) { root } else { groups.members(group)[0] };
        let group = groups.group_of(rank);
        let members = groups.members(group);
        let mut tree = level(members.len(), groups.index_of(leader(group)), groups.index_of(rank))
            .renumbered(|index| members[index], |bound| groups.start(group) + bound);
        if rank == leader(group) && groups.count() > 1 {
            let upper = level(groups.count(), groups.group_of(root), group)
                .renumbered(leader, |bound| groups.start(bound));
            tree.parent = upper.parent;
            tree.ranks = upper.ranks;
            tree.children.extend(upper.children);
        }
        tree
    }

    fn renumbered(mut self, rank: impl Fn(usize) -> usize, bound: impl Fn(usize) -> usize) -> Tree {
        self.parent = self.parent.map(&rank);
        self.ranks = bound(self.ranks.start)..bound(self.ranks.end);
        for child in &mut self.children {
            child.rank = rank(child.rank);
            child.ranks = bound(child.ranks.start)..bound(child.ranks.end);
        }
        self
    }

    /// The temporary memory of a chunk on its way up, in chunks.
    pub fn chunks_held(&self) -> usize {
        self.children.len() + 2
    }

    /// The children and `rank` itself, in rank order.
    pub fn parts(&self, rank: usize) -> Vec<Branch> {
        let own = Branch { rank, ranks: rank..rank + 1 };
        let mut parts: Vec<_> = self.children.iter().cloned().chain([own]).collect();
        parts.sort_unstable_by_key(|part| part.rank);
        parts
    }
}
