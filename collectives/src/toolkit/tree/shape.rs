//! The shapes of trees over the nodes `0..count`. Every subtree is a range, whatever the root.

use std::ops::Range;

use super::{Branch, Tree};
use crate::toolkit::Partition;
use crate::toolkit::{WINDOW, Window, powers};

#[derive(Clone, Copy)]
pub(crate) enum TreeShape {
    /// The root of a range splits it into this many parts, makes a child of each but its own, and
    /// repeats within its own.
    Knomial(usize),
    /// A path from the root to either end.
    Chain,
    /// A binary tree on either side of the root. Its inner nodes are leaves of the mirrored one.
    Binary { mirrored: bool },
}

impl TreeShape {
    /// The two trees of Sanders, Speck and Träff.
    pub const TWO_TREES: [TreeShape; 2] =
        [TreeShape::Binary { mirrored: false }, TreeShape::Binary { mirrored: true }];

    /// The most links between the root and one of `count` nodes.
    pub fn depth(self, count: usize) -> usize {
        match self {
            TreeShape::Knomial(degree) => powers(degree, count).count(),
            TreeShape::Chain => count - 1,
            TreeShape::Binary { .. } => count.ilog2() as usize + 1,
        }
    }

    /// The window for chunks that go up the tree, or down it.
    pub fn window_one_way(self, ranks: usize) -> Window {
        match self {
            // A rank sits at different depths in the two trees, so one's chunks run ahead.
            TreeShape::Binary { .. } => {
                Window::of(WINDOW * self.depth(ranks)).covering(2 * self.depth(ranks))
            }
            _ => Window::ONE_WAY,
        }
    }

    /// The window for chunks that go up the tree and down again.
    pub fn window_up_and_down(self, ranks: usize) -> Window {
        let depth = self.depth(ranks);
        let chunks = if let TreeShape::Binary { .. } = self { 2 * depth } else { 1 };
        Window::of(WINDOW * chunks).covering(2 * depth)
    }

    /// The neighbours of node `me`.
    pub fn build(self, count: usize, root: usize, me: usize) -> Tree {
        match self {
            TreeShape::Knomial(degree) => knomial(count, root, me, degree),
            TreeShape::Chain => chain(count, root, me),
            TreeShape::Binary { mirrored } => binary(count, root, me, mirrored),
        }
    }

    /// The same with the nodes counted from the root, which then has all of them on one side.
    pub fn rotated(self, count: usize, root: usize, me: usize) -> Tree {
        let tree = self.build(count, 0, (me + count - root) % count);
        tree.renumbered(|node| (node + root) % count, |bound| bound)
    }
}

fn knomial(count: usize, root: usize, me: usize, degree: usize) -> Tree {
    let mut tree = Tree { parent: None, ranks: 0..count, children: Vec::new() };
    let mut range_root = root;
    for partition in Partition::nested(0..count, me, degree) {
        let own = partition.part(partition.own);
        if range_root == me {
            let others = (partition.own + 1..partition.count())
                .rev()
                .chain(0..partition.own)
                .map(|index| partition.part(index));
            tree.children.extend(others.map(|ranks| Branch { rank: ranks.start, ranks }));
        } else if !own.contains(&range_root) {
            tree.parent = Some(range_root);
            range_root = own.start;
            tree.ranks = own;
        }
    }
    tree.children.reverse();
    tree
}

fn chain(count: usize, root: usize, me: usize) -> Tree {
    let left = (me <= root && me > 0).then(|| Branch { rank: me - 1, ranks: 0..me });
    let right =
        (me >= root && me + 1 < count).then(|| Branch { rank: me + 1, ranks: me + 1..count });
    let (parent, ranks) = match me.cmp(&root) {
        std::cmp::Ordering::Less => (Some(me + 1), 0..me + 1),
        std::cmp::Ordering::Equal => (None, 0..count),
        std::cmp::Ordering::Greater => (Some(me - 1), me..count),
    };
    Tree { parent, ranks, children: left.into_iter().chain(right).collect() }
}

fn binary(count: usize, root: usize, me: usize, mirrored: bool) -> Tree {
    let top = |ranks: &Range<usize>| {
        let side = if ranks.start < root { 0..root } else { root + 1..count };
        side.start
            + binary_top(side.len(), ranks.start - side.start..ranks.end - side.start, mirrored)
    };
    let (mut parent, mut ranks, mut node) = (None, 0..count, root);
    while node != me {
        ranks = if me < node { ranks.start..node } else { node + 1..ranks.end };
        parent = Some(node);
        node = top(&ranks);
    }
    let sides = [ranks.start..me, me + 1..ranks.end].into_iter().filter(|side| !side.is_empty());
    Tree {
        parent,
        ranks,
        children: sides.map(|ranks| Branch { rank: top(&ranks), ranks }).collect(),
    }
}

/// The top of a subtree in a binary tree of `count` nodes.
///
/// Numbered from 1, it is the node with the most trailing zeros, so odd nodes are leaves. Mirroring
/// an even count swaps odd and even. Of an odd count, the last node sits above both trees.
fn binary_top(count: usize, subtree: Range<usize>, mirrored: bool) -> usize {
    let paired = count & !1;
    if subtree.end > paired {
        return paired;
    }
    let most_trailing_zeros =
        |before: usize, last: usize| last & (usize::MAX << (before ^ last).ilog2());
    if mirrored {
        paired - most_trailing_zeros(paired - subtree.end, paired - subtree.start)
    } else {
        most_trailing_zeros(subtree.start, subtree.end) - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_is_a_tree_of_nested_ranges() {
        let shapes = [2, 3, 50]
            .map(TreeShape::Knomial)
            .into_iter()
            .chain([TreeShape::Chain])
            .chain(TreeShape::TWO_TREES);
        for (shape, count) in shapes.flat_map(|shape| (1..36).map(move |count| (shape, count))) {
            for root in 0..count {
                let nodes: Vec<_> = (0..count).map(|me| shape.build(count, root, me)).collect();
                assert_eq!((nodes[root].parent, nodes[root].ranks.clone()), (None, 0..count));
                for (me, node) in nodes.iter().enumerate() {
                    let mut covered = me..me + 1;
                    for child in &node.children {
                        assert_eq!(nodes[child.rank].parent, Some(me));
                        assert_eq!(nodes[child.rank].ranks, child.ranks);
                        assert!(
                            child.ranks.end == covered.start || child.ranks.start == covered.end
                        );
                        covered =
                            covered.start.min(child.ranks.start)..covered.end.max(child.ranks.end);
                    }
                    assert_eq!(covered, node.ranks);
                }
            }
        }
    }

    #[test]
    fn no_node_has_more_than_two_children_in_both_trees_together() {
        for count in 1..200 {
            for me in 0..count {
                let children =
                    TreeShape::TWO_TREES.map(|shape| shape.build(count, 0, me).children.len());
                assert!(children[0] + children[1] <= 2, "node {me} of {count}");
            }
        }
    }
}
