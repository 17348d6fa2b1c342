//! The encoder's table of the shapes in a batch. [`Schema`](super::schema::Schema) reads it.
//!
//! A shape is a category and a list of parts. It is known only once its last part has been written,
//! so the table is a trie, in which the serializer takes a step for each part.

use rustc_hash::FxHashMap;

use super::kind::ValueKind;
use super::varint;

/// The most elements in one part of a tuple, which bounds what the decoder expands a part to.
pub(super) const LONGEST_RUN: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ShapeCategory {
    /// A part for each field, with its name.
    Struct,
    /// A part for each run of elements of one kind, with their number.
    Tuple,
    /// One part, with the variant's name and index, and the kind of its content.
    Variant,
}

impl ShapeCategory {
    pub(super) const ALL: [ShapeCategory; 3] =
        [ShapeCategory::Struct, ShapeCategory::Tuple, ShapeCategory::Variant];

    /// The node of the trie from which its shapes start.
    #[inline]
    pub(super) fn root(self) -> usize {
        self as usize
    }
}

/// One part of a shape. What the category does not use is empty or 0.
#[derive(Clone, Copy)]
pub(super) struct ShapePart<'a> {
    pub(super) name: &'a str,
    pub(super) number: usize,
    pub(super) kind: ValueKind,
}

/// A part with its name as an address and a length, which are quicker to compare than text. Equal
/// names at two addresses only make the table list a shape twice.
type PartKey = (usize, usize, usize, ValueKind);

impl ShapePart<'static> {
    #[inline]
    fn key(self) -> PartKey {
        (self.name.as_ptr().addr(), self.name.len(), self.number, self.kind)
    }
}

struct TrieNode {
    parent: usize,
    /// The last part on the way here from the root.
    part: ShapePart<'static>,
    /// Most nodes have one child, which is then found with no hashing. The key is of no part until
    /// there is one.
    first_child: (PartKey, usize),
    /// That of the shape that ends here, once it is in the table.
    kind: Option<ValueKind>,
}

impl TrieNode {
    const NO_CHILD: (PartKey, usize) = ((0, 0, 0, ValueKind::ABSENT), 0);

    fn new(parent: usize, part: ShapePart<'static>) -> TrieNode {
        TrieNode { parent, part, first_child: TrieNode::NO_CHILD, kind: None }
    }
}

#[derive(Default)]
pub(super) struct ShapeTable {
    /// Empty until the first shape, so that a number or a string needs no table.
    nodes: Vec<TrieNode>,
    other_children: FxHashMap<(usize, PartKey), usize>,
    /// The last node of each shape, in the order of their kinds.
    shapes: Vec<usize>,
}

impl ShapeTable {
    /// The node that `part` leads to from `node`.
    #[inline(always)]
    pub(super) fn step(&mut self, node: usize, part: ShapePart<'static>) -> usize {
        match self.nodes.get(node) {
            Some(parent) if parent.first_child.0 == part.key() => parent.first_child.1,
            _ => self.find_or_add_child(node, part.name, part.number, part.kind),
        }
    }

    #[inline(never)]
    fn find_or_add_child(
        &mut self,
        node: usize,
        name: &'static str,
        number: usize,
        kind: ValueKind,
    ) -> usize {
        let part = ShapePart { name, number, kind };
        match self.other_children.get(&(node, part.key())) {
            Some(&child) => child,
            None => self.add_child(node, part),
        }
    }

    #[cold]
    fn add_child(&mut self, node: usize, part: ShapePart<'static>) -> usize {
        self.add_roots();
        let child = self.nodes.len();
        self.nodes.push(TrieNode::new(node, part));
        if self.nodes[node].first_child == TrieNode::NO_CHILD {
            self.nodes[node].first_child = (part.key(), child);
        } else {
            self.other_children.insert((node, part.key()), child);
        }
        child
    }

    /// The kind of the shape that ends at `node`.
    #[inline(always)]
    pub(super) fn kind_at(&mut self, node: usize) -> ValueKind {
        match self.nodes.get(node) {
            Some(&TrieNode { kind: Some(kind), .. }) => kind,
            _ => self.add_shape(node),
        }
    }

    #[cold]
    fn add_shape(&mut self, node: usize) -> ValueKind {
        self.add_roots();
        let kind = ValueKind::of_shape(self.shapes.len());
        self.shapes.push(node);
        *self.nodes[node].kind.insert(kind)
    }

    fn add_roots(&mut self) {
        if self.nodes.is_empty() {
            let nothing = ShapePart { name: "", number: 0, kind: ValueKind::ABSENT };
            self.nodes
                .extend(ShapeCategory::ALL.map(|category| TrieNode::new(category.root(), nothing)));
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.shapes.len()
    }

    /// Writes each shape as its category, the number of its parts, and the parts.
    pub(super) fn write_to(&self, output: &mut Vec<u8>) {
        let mut parts = Vec::new();
        for mut node in self.shapes.iter().copied() {
            while node >= ShapeCategory::ALL.len() {
                parts.push(self.nodes[node].part);
                node = self.nodes[node].parent;
            }
            let category = ShapeCategory::ALL[node];
            output.push(category as u8);
            varint::write(output, parts.len() as u64);
            for part in parts.drain(..).rev() {
                part.kind.write(output);
                if category != ShapeCategory::Tuple {
                    varint::write_bytes(output, part.name.as_bytes());
                }
                if category != ShapeCategory::Struct {
                    varint::write(output, part.number as u64);
                }
            }
        }
    }

    pub(super) fn clear(&mut self) {
        self.shapes.clear();
        self.nodes.clear();
        self.other_children.clear();
    }
}
