//! The lock-free parts of shared memory, under loom.
//!
//! Loom runs each test in every order that the C11 memory model allows, so an ordering that holds
//! only on x86 fails here. It also fails any access to plain bytes that races with another.
#![allow(unsafe_code, dead_code)]

#[path = "../src/transport/shm/loan.rs"]
mod loan;
#[path = "../src/transport/shm/ring.rs"]
mod ring;
#[path = "../src/transport/shm/sleep.rs"]
mod sleep;
#[path = "../src/transport/shm/slot.rs"]
mod slot;
#[path = "../src/transport/shm/writer_set.rs"]
mod writer_set;

/// Stands in for the file of that name.
mod primitives {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, fence};

    #[derive(Default)]
    pub struct Copier;

    #[derive(Default)]
    pub struct SharedByte(loom::cell::UnsafeCell<u8>);

    // SAFETY: loom checks every access.
    unsafe impl Sync for SharedByte {}

    pub fn prepare_write<T>(_: &T) {}

    pub fn prepare_write_all<T: ?Sized>(_: &T) {}

    pub fn fence_after_update() {
        fence(std::sync::atomic::Ordering::SeqCst);
    }

    pub unsafe fn store(to: &[SharedByte], from: &[u8], _: &mut Copier) {
        assert_eq!(to.len(), from.len());
        for (cell, &byte) in to.iter().zip(from) {
            cell.0.with_mut(|place| unsafe { *place = byte });
        }
    }

    pub unsafe fn load(from: &[SharedByte], to: &mut [u8]) {
        assert_eq!(to.len(), from.len());
        for (cell, byte) in from.iter().zip(to) {
            *byte = cell.0.with(|place| unsafe { *place });
        }
    }
}

use std::io::{IoSlice, IoSliceMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::thread;

use loan::{Loan, Stage};
use primitives::{AtomicU32, AtomicU64, Copier, SharedByte, load, store};
use ring::{Cell, LINE, Reader, Ring, Writer};
use sleep::{DrainFlag, Fenced, NEW_BYTES, SleepFlag, progress_of};
use slot::{Pair, SharedLabel, Slot};
use writer_set::WriterSet;

/// A rank's flag and doorbell.
struct Sleeper {
    flag: SleepFlag,
    /// Its orderings are the weakest, so that it cannot hide a fault in those of the data.
    rings: AtomicU64,
}

impl Sleeper {
    fn new() -> Sleeper {
        Sleeper { flag: SleepFlag(AtomicU64::new(0)), rings: AtomicU64::new(0) }
    }

    fn wake(&self, reason: u64) {
        if self.flag.claim(reason, &Fenced::now()) {
            self.rings.fetch_add(1, Relaxed);
        }
    }

    /// Whether the rank goes to sleep.
    fn sleeps_unless(&self, reason: u64, has_work: impl FnOnce() -> bool) -> bool {
        self.flag.set(reason);
        !has_work()
    }

    fn has_rung(&self) -> bool {
        self.rings.load(Relaxed) > 0
    }
}

/// A ring of two cells and two lines.
struct RingMemory {
    consumed: AtomicU64,
    cells: Vec<Cell>,
    buffer: Vec<SharedByte>,
}

impl RingMemory {
    fn new() -> Arc<RingMemory> {
        let cell = |_| Cell { stamp: AtomicU64::new(0), bytes: bytes() };
        let buffer = (0..2 * LINE).map(|_| SharedByte::default()).collect();
        Arc::new(RingMemory {
            consumed: AtomicU64::new(0),
            cells: (0..2).map(cell).collect(),
            buffer,
        })
    }

    fn ring(&self) -> Ring<'_> {
        Ring { consumed: &self.consumed, cells: &self.cells, buffer: &self.buffer }
    }

    fn write(&self, writer: &mut Writer, bytes: &[u8]) -> usize {
        unsafe { writer.write(self.ring(), &[IoSlice::new(bytes)]) }
    }

    fn read(&self, reader: &mut Reader, into: &mut [u8]) -> usize {
        unsafe { reader.read(self.ring(), &mut [IoSliceMut::new(into)]) }
    }
}

fn bytes<const N: usize>() -> [SharedByte; N] {
    std::array::from_fn(|_| SharedByte::default())
}

/// Loom's own threads have small stacks, and its cells are large.
fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(1 << 18).spawn(body).unwrap()
}

fn model(test: fn()) {
    loom::model(move || spawn(test).join().unwrap());
}

/// Each end tries a fixed number of times, so that the orders are finite. The rest follows in turn.
#[test]
fn a_stream_arrives_whole_while_cells_and_buffer_are_used_again() {
    model(|| {
        let (memory, sent) = (RingMemory::new(), Vec::from_iter((0..330).map(|n| (n % 251) as u8)));
        let writing = spawn({
            let (memory, sent) = (memory.clone(), sent.clone());
            move || {
                let (mut writer, mut written) = (Writer::default(), 0);
                for end in [100, 200, 330] {
                    written += memory.write(&mut writer, &sent[written..end]);
                }
                (writer, written)
            }
        });
        let (mut reader, mut received, mut read) = (Reader::default(), vec![0; sent.len()], 0);
        for end in [70, 330] {
            read += memory.read(&mut reader, &mut received[read..end]);
        }
        let (mut writer, mut written) = writing.join().unwrap();
        while read < sent.len() {
            written += memory.write(&mut writer, &sent[written..]);
            read += memory.read(&mut reader, &mut received[read..]);
        }
        assert_eq!(received, sent);
    });
}

/// Three pieces need a cell and a line a second time.
#[test]
fn a_header_and_its_bytes_are_taken_in_place() {
    const LENGTH: usize = 60;
    fn try_write(memory: &RingMemory, writer: &mut Writer, number: u8) -> bool {
        let (header, bytes) = ([number; 2], [number + 100; LENGTH]);
        let parts = [IoSlice::new(&header), IoSlice::new(&bytes)];
        let written = unsafe { writer.write(memory.ring(), &parts) };
        assert!(written == 0 || written == 2 + LENGTH);
        written > 0
    }
    fn try_take(memory: &RingMemory, reader: &mut Reader, number: u8) -> bool {
        let (head, length) = reader.peek(memory.ring());
        if length > 0 {
            let (mut header, mut rest) = ([0; 2], [0; LENGTH]);
            unsafe { load(&head[..2], &mut header) };
            unsafe { reader.take(memory.ring(), 2, &mut rest) };
            assert_eq!((header, rest), ([number; 2], [number + 100; LENGTH]));
        }
        length > 0
    }
    model(|| {
        let (memory, mut reader) = (RingMemory::new(), Reader::default());
        let writing = spawn({
            let (memory, mut writer) = (memory.clone(), Writer::default());
            move || (0..3).take_while(|&number| try_write(&memory, &mut writer, number)).count()
        });
        let taken = (0..2).take_while(|&number| try_take(&memory, &mut reader, number)).count();
        let written = writing.join().unwrap();
        assert!(written >= 2);
        assert!((taken..written).all(|number| try_take(&memory, &mut reader, number as u8)));
    });
}

#[test]
fn a_reader_that_sees_the_count_of_writers_sees_who_they_are() {
    model(|| {
        let memory = Arc::new((AtomicU32::new(0), [AtomicU64::new(0), AtomicU64::new(0)]));
        let writers = [3, 70].map(|writer| {
            let memory = memory.clone();
            spawn(move || WriterSet { count: &memory.0, bits: &memory.1 }.insert(writer))
        });
        let set = WriterSet { count: &memory.0, bits: &memory.1 };
        let count = set.len();
        assert!([3, 70].into_iter().filter(|&writer| set.contains(writer)).count() >= count);
        writers.into_iter().for_each(|writer| writer.join().unwrap());
    });
}

#[test]
fn a_writer_that_need_not_ask_for_a_drain_still_gets_one() {
    model(|| {
        let (memory, flag) = (RingMemory::new(), Arc::new(DrainFlag(AtomicU32::new(1))));
        let writing = spawn({
            let (memory, flag) = (memory.clone(), flag.clone());
            move || memory.write(&mut Writer::default(), b"x") == 1 && flag.claim()
        });
        flag.clear();
        let has_seen = Reader::default().has_bytes(memory.ring());
        assert!(writing.join().unwrap() || has_seen);
    });
}

#[test]
fn a_reader_never_sleeps_through_a_write() {
    model(|| {
        let (memory, reader) = (RingMemory::new(), Arc::new(Sleeper::new()));
        let writing = spawn({
            let (memory, reader) = (memory.clone(), reader.clone());
            move || {
                memory.write(&mut Writer::default(), b"x");
                reader.wake(NEW_BYTES);
            }
        });
        let sleeps = reader.sleeps_unless(0, || Reader::default().has_bytes(memory.ring()));
        writing.join().unwrap();
        assert!(!sleeps || reader.has_rung());
    });
}

#[test]
fn a_writer_never_sleeps_through_new_room() {
    model(|| {
        let (memory, sleeper, mut writer) =
            (RingMemory::new(), Arc::new(Sleeper::new()), Writer::default());
        let written = memory.write(&mut writer, &[1; 400]);
        assert_eq!(writer.room(memory.ring(), 1), 0);
        let reading = spawn({
            let (memory, sleeper) = (memory.clone(), sleeper.clone());
            move || {
                let mut reader = Reader::default();
                assert_eq!(memory.read(&mut reader, &mut [0; 400]), written);
                if reader.has_made_room(memory.ring()) {
                    sleeper.wake(progress_of(1));
                }
            }
        });
        let sleeps = sleeper.sleeps_unless(progress_of(1), || writer.room(memory.ring(), 1) > 0);
        reading.join().unwrap();
        assert!(!sleeps || sleeper.has_rung());
    });
}

/// One slot, with the words of its two readers.
struct SlotMemory {
    slot: Slot,
    words: [[AtomicU64; 2]; 2],
    sleeper: Sleeper,
}

impl SlotMemory {
    fn new() -> Arc<SlotMemory> {
        let slot = Slot { key: AtomicU64::new(0), notes: Default::default(), bytes: bytes() };
        Arc::new(SlotMemory { slot, words: Default::default(), sleeper: Sleeper::new() })
    }

    fn pair(&self, reader: usize) -> Pair<'_> {
        Pair { taken: &self.words[reader][0], released: &self.words[reader][1] }
    }

    fn is_free(&self) -> bool {
        self.pair(0).unreleased() | self.pair(1).unreleased() == 0
    }

    fn publish(&self, key: u8, readers: usize) {
        for reader in 0..readers {
            self.pair(reader).take(5);
        }
        unsafe { store(&self.slot.bytes[..2], &[key; 2], &mut Copier) };
        self.slot.publish(key.into(), [key.into(); 2]);
    }

    fn try_read(&self, key: u8, reader: usize) -> bool {
        let Some(notes) = self.slot.find(key.into()) else { return false };
        let mut found = [0; 2];
        unsafe { load(&self.slot.bytes[..2], &mut found) };
        assert_eq!((notes, found), ([key.into(); 2], [key; 2]));
        self.pair(reader).release(5);
        true
    }
}

#[test]
fn a_slot_is_written_again_only_when_all_its_readers_have_finished() {
    model(|| {
        let memory = SlotMemory::new();
        let readers = [0, 1].map(|reader| {
            let memory = memory.clone();
            spawn(move || memory.try_read(1, reader) && (reader == 1 || memory.try_read(2, reader)))
        });
        memory.publish(1, 2);
        if memory.is_free() {
            memory.publish(2, 1);
        }
        let have_read = readers.map(|reader| reader.join().unwrap());
        assert!(have_read != [true; 2] || memory.is_free());
    });
}

#[test]
fn a_label_is_read_whole_while_another_thread_releases_its_slot() {
    model(|| {
        let (memory, label) =
            (SlotMemory::new(), Arc::new(SharedLabel([0, 0].map(AtomicU64::new))));
        label.set([1; 2]);
        memory.pair(0).take(5);
        let reusing = spawn({
            let (memory, label) = (memory.clone(), label.clone());
            move || {
                memory.pair(0).release(5);
                label.set([2; 2]);
                memory.pair(0).take(5);
            }
        });
        let found = label.of_unreleased(memory.pair(0), 5);
        assert!([None, Some([1; 2]), Some([2; 2])].contains(&found), "{found:?}");
        reusing.join().unwrap();
    });
}

#[test]
fn nobody_sleeps_through_a_publication_or_its_release() {
    model(|| {
        let (memory, reader) = (SlotMemory::new(), Arc::new(Sleeper::new()));
        let reading = spawn({
            let (memory, reader) = (memory.clone(), reader.clone());
            move || {
                let sleeps = reader.sleeps_unless(progress_of(0), || memory.try_read(1, 0));
                if !sleeps {
                    memory.sleeper.wake(progress_of(1));
                }
                sleeps
            }
        });
        memory.publish(1, 1);
        reader.wake(progress_of(0));
        let writer_sleeps = memory.sleeper.sleeps_unless(progress_of(1), || memory.is_free());
        if reading.join().unwrap() {
            assert!(reader.has_rung());
        } else {
            assert!(!writer_sleeps || memory.sleeper.has_rung());
        }
    });
}

/// The kernel's read may race with the lender's next write, so here the lent bytes are an atomic.
struct LentMemory {
    loan: Loan,
    bytes: AtomicU64,
    /// Stands for them where there must be no race: after a pull that counts.
    plain: [SharedByte; 1],
}

impl LentMemory {
    /// Lends message 1 with the value 1. Gives a reader's thread, which says what it has pulled.
    fn lend() -> (Arc<LentMemory>, thread::JoinHandle<Option<u64>>) {
        let loan = Loan { word: AtomicU64::new(0), address: AtomicU64::new(0) };
        let memory = Arc::new(LentMemory { loan, bytes: AtomicU64::new(0), plain: bytes() });
        let reading = spawn({
            let memory = memory.clone();
            move || {
                let address = memory.loan.claim(1)?;
                let value = memory.bytes.load(Relaxed);
                unsafe { load(&memory.plain, &mut [0]) };
                memory.loan.finish(1, Stage::Pulled).then_some(address + value)
            }
        });
        memory.offer(1);
        (memory, reading)
    }

    fn offer(&self, id: u32) {
        self.bytes.store(id.into(), Relaxed);
        self.loan.offer(id, 100 * u64::from(id));
    }
}

#[test]
fn both_ends_agree_on_whether_a_recalled_loan_was_pulled() {
    model(|| {
        let (memory, reading) = LentMemory::lend();
        let was_pulled = memory.loan.recall(1);
        if was_pulled {
            unsafe { store(&memory.plain, &[2], &mut Copier) };
        }
        memory.offer(2);
        assert_eq!(reading.join().unwrap(), was_pulled.then_some(101));
    });
}

#[test]
fn a_loan_is_either_withdrawn_or_pulled() {
    model(|| {
        let (memory, reading) = LentMemory::lend();
        let was_withdrawn = memory.loan.withdraw(1);
        if was_withdrawn || memory.loan.stage() == Stage::Pulled {
            unsafe { store(&memory.plain, &[2], &mut Copier) };
            memory.offer(2);
        }
        assert_eq!(reading.join().unwrap(), (!was_withdrawn).then_some(101));
    });
}
