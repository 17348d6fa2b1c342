//! Copying between a layout and packed bytes.

use superstep_collectives::raw::Packer;

use super::layout::Visitor;
use crate::arguments::Address;

impl<const PACKS: bool> Visitor for Packer<PACKS> {
    #[inline(always)]
    fn run(&mut self, start: Address, length: usize) {
        Packer::run(self, start.pointer(), length);
    }

    fn runs(&mut self, start: Address, length: usize, count: usize, stride: isize) {
        Packer::runs(self, start.pointer(), length, count, stride);
    }
}
