//! An address, a count and a datatype: the memory that a call sends from or receives into.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use superstep_collectives::raw::Packer;
use superstep_collectives::raw::{lend, lend_mut};
use superstep_runtime::raw::Scattered;

use super::Datatype;
use super::layout::{Visitor, step};
use super::predefined::find_basic;
use crate::abi::{self, MPI_Datatype};
use crate::arguments::{Address, natural};
use crate::failure::{Result, ensure, fail};
use crate::handles::Ref;

/// A buffer as a call is given it, before any check.
#[derive(Clone, Copy)]
pub struct Given(pub Address, pub c_int, pub MPI_Datatype);

impl Given {
    /// The bytes of `blocks` of it, if it is sound and of a basic type. Most are, and for a short call
    /// it matters that this leaves everything in registers, where making a [`Buffer`] does not.
    #[inline(always)]
    fn basic_span(self, blocks: usize) -> Option<(*mut u8, usize)> {
        let Given(address, count, datatype) = self;
        let size = find_basic(datatype)?.value().size();
        let length = (u32::try_from(count).ok()? as usize * size).checked_mul(blocks)?;
        (address.0 > 0).then(|| (address.pointer(), length))
    }

    #[inline(always)]
    pub fn lend_basic(self, blocks: usize) -> Option<&'static [u8]> {
        // SAFETY: see `Buffer`.
        self.basic_span(blocks).map(|(start, length)| unsafe { lend(start, length) })
    }

    #[inline(always)]
    pub fn lend_basic_mut(self, blocks: usize) -> Option<&'static mut [u8]> {
        // SAFETY: see `Buffer`.
        self.basic_span(blocks).map(|(start, length)| unsafe { lend_mut(start, length) })
    }

    pub fn check(self, blocks: usize) -> Result<Buffer> {
        Buffer::new(self.0, self.1, self.2)?.times(blocks)
    }

    /// `None` for `MPI_IN_PLACE`, if that is `allowed`.
    #[inline(always)]
    pub fn unless_in_place(self, allowed: bool) -> Option<Given> {
        if allowed && self.0.is_in_place() { None } else { Some(self) }
    }
}

/// C has promised that its bytes are valid, and that nothing else uses them in conflict, until the
/// call or its request has ended. So a buffer, and what it lends, must not be used after that.
#[derive(Clone)]
pub struct Buffer {
    pub address: Address,
    pub count: usize,
    pub datatype: Ref<Datatype>,
    /// In bytes.
    pub length: usize,
}

impl Buffer {
    #[inline]
    pub fn new(address: Address, count: c_int, datatype: MPI_Datatype) -> Result<Buffer> {
        Buffer::relative(count, datatype)?.at(address)
    }

    /// One that has yet to be given an address, or whose addresses are offsets.
    #[inline]
    pub fn relative(count: c_int, datatype: MPI_Datatype) -> Result<Buffer> {
        let count = natural(count, "the count", abi::ERR_COUNT)?;
        let is_unused = count == 0 && datatype == abi::DATATYPE_NULL;
        let datatype = if is_unused { abi::BYTE } else { datatype }.get()?;
        ensure!(
            datatype.is_committed.load(Relaxed),
            ERR_TYPE,
            "the datatype has not been committed"
        );
        Buffer { address: Address::NULL, count: 1, length: datatype.size(), datatype }.times(count)
    }

    #[inline]
    pub fn at(self, address: Address) -> Result<Buffer> {
        // With `MPI_BOTTOM`, the datatype holds the addresses.
        if self.length > 0 && (address == Address::NULL || address.is_in_place()) {
            ensure!(
                !address.is_in_place(),
                ERR_BUFFER,
                "MPI_IN_PLACE is not allowed for this buffer here"
            );
            ensure!(self.datatype.map.true_bounds().start > 0, ERR_BUFFER, "the buffer is NULL");
        }
        Ok(Buffer { address, ..self })
    }

    /// `blocks` such buffers in a row.
    #[inline]
    pub fn times(self, blocks: usize) -> Result<Buffer> {
        let length =
            self.length.checked_mul(blocks).filter(|&length| isize::try_from(length).is_ok());
        let length =
            length.ok_or_else(|| fail!(ERR_COUNT, "the buffer is larger than any memory"))?;
        Ok(Buffer { count: self.count.saturating_mul(blocks), length, ..self })
    }

    /// The buffer like this one that lies `elements` further on.
    pub fn displaced(self, elements: isize) -> Buffer {
        let address = step(self.address, elements.cast_unsigned(), self.datatype.map.extent());
        Buffer { address, ..self }
    }

    /// The one at `index` in a row of such buffers.
    pub fn block(&self, index: usize) -> Buffer {
        self.clone().displaced((index * self.count).cast_signed())
    }

    /// Where its bytes begin, if they are one run.
    #[inline]
    pub fn start(&self) -> Option<Address> {
        let is_one_run = self.datatype.is_dense || self.count == 1;
        let offset = self.datatype.map.layout.as_run().filter(|_| is_one_run);
        Some(self.address.offset(offset.or((self.length == 0).then_some(0))?))
    }

    /// Its bytes, if they are one run.
    #[inline]
    pub fn lend(&self) -> Option<&'static [u8]> {
        // SAFETY: see `Buffer`.
        self.start().map(|start| unsafe { lend(start.pointer(), self.length) })
    }

    /// Its bytes, if they are one run.
    #[inline]
    pub fn lend_mut(&self) -> Option<&'static mut [u8]> {
        // SAFETY: see `Buffer`.
        self.start().map(|start| unsafe { lend_mut(start.pointer(), self.length) })
    }

    /// From its lowest address to its highest.
    pub fn hull(&self) -> Range<i128> {
        let map = &self.datatype.map;
        let last = self.count.saturating_sub(1) as i128 * map.extent() as i128;
        let (base, Range { start, end }) = (self.address.0 as i128, map.true_bounds());
        base + start as i128 + last.min(0)..base + end as i128 + last.max(0)
    }

    /// Shows the runs of some of its `bytes`.
    pub fn visit(&self, bytes: Range<usize>, visitor: &mut impl Visitor) {
        assert!(bytes.end <= self.length, "the range lies within the buffer");
        let map = &self.datatype.map;
        match self.start() {
            _ if bytes.is_empty() => {}
            Some(start) => visitor.run(start.offset(bytes.start.cast_signed()), bytes.len()),
            None => map.layout.visit_row(self.address, map.extent(), bytes, visitor),
        }
    }

    /// Unpacks `bytes` from `offset` on.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: see `Buffer`. The runs add up to the length of `bytes`, which this copier only reads.
        let mut copier = unsafe { Packer::<false>::new(bytes.as_ptr().cast_mut()) };
        self.visit(offset..offset + bytes.len(), &mut copier);
    }

    pub fn packed(&self) -> Vec<u8> {
        let mut packed = vec![0; self.length];
        self.pack(0, &mut packed);
        packed
    }
}

impl Scattered for Buffer {
    fn length(&self) -> usize {
        self.length
    }

    fn pack(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: see `Buffer`. The runs add up to the length of `into`.
        let mut copier = unsafe { Packer::<true>::new(into.as_mut_ptr()) };
        self.visit(offset..offset + into.len(), &mut copier);
    }

    fn unpack(&mut self, offset: usize, bytes: &[u8]) {
        self.write(offset, bytes);
    }
}
