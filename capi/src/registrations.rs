//! BSPlib's registrations: which area a local address names, and when pushes and pops take effect.
//!
//! Processes give their pushes the same numbers. What they must know of one another, namely which
//! registrations each pops and which it pushed as NULL, is announced as [`Change`]s at the sync.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasherDefault, Hasher};

/// The address of a process that takes no part in a registration.
const NULL: usize = 0;

/// What a process tells all others about a registration, which it names by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    PushedNull(u64),
    Popped(u64),
}

impl Change {
    pub fn to_bytes(self) -> [u8; 8] {
        match self {
            Change::PushedNull(number) => (number << 1).to_le_bytes(),
            Change::Popped(number) => (number << 1 | 1).to_le_bytes(),
        }
    }

    pub fn from_bytes(bytes: [u8; 8]) -> Change {
        let word = u64::from_le_bytes(bytes);
        if word & 1 == 0 { Change::PushedNull(word >> 1) } else { Change::Popped(word >> 1) }
    }
}

/// The registrations of one process. `S` is the engine's name for an area.
pub struct Registrations<S> {
    by_address: HashMap<usize, AddressStack<S>, BuildHasherDefault<AddressHasher>>,
    by_number: HashMap<u64, (usize, S)>,
    /// The last answer of `find`.
    pub recent: Option<(usize, S)>,
    null_everywhere: BTreeSet<u64>,
    pushed: u64,
    /// Pushes from this number on wait for the sync.
    in_effect: u64,
    pops: u64,
    changes: Vec<Change>,
}

struct AddressStack<S> {
    /// What puts and gets reach. It changes at a sync only.
    visible: Option<S>,
    /// The registrations of the address that have not been popped, oldest first.
    numbers: BTreeSet<u64>,
}

impl<S: Copy> Registrations<S> {
    pub fn new() -> Self {
        Registrations {
            by_address: HashMap::default(),
            by_number: HashMap::new(),
            recent: None,
            null_everywhere: BTreeSet::new(),
            pushed: 0,
            in_effect: 0,
            pops: 0,
            changes: Vec::new(),
        }
    }

    pub fn push(&mut self, address: usize, area: S) {
        let number = self.pushed;
        self.pushed += 1;
        self.by_number.insert(number, (address, area));
        if address == NULL {
            self.changes.push(Change::PushedNull(number));
        } else {
            let empty = || AddressStack { visible: None, numbers: BTreeSet::new() };
            self.by_address.entry(address).or_insert_with(empty).numbers.insert(number);
        }
    }

    /// Pops the newest registration as of this call, so that a pop followed by a push of the same
    /// address, which `free` and `malloc` bring about on some processes only, keeps the new one.
    pub fn pop(&mut self, address: usize) -> Result<(), String> {
        if address != NULL {
            let stack = self.by_address.get_mut(&address);
            let number = stack.and_then(|stack| stack.numbers.pop_last());
            let number = number.ok_or_else(|| format!("{address:#x} is not registered"))?;
            self.changes.push(Change::Popped(number));
        }
        self.pops += 1;
        Ok(())
    }

    /// The area that `address` names in this superstep.
    #[inline]
    pub fn find(&mut self, address: usize) -> Result<S, String> {
        let stack = self.by_address.get(&address);
        let area = stack.and_then(|stack| stack.visible);
        self.recent = area.map(|area| (address, area));
        area.ok_or_else(|| not_found(address, stack.is_some()))
    }

    /// How often this superstep has pushed and popped. All processes must agree on both.
    pub fn calls(&self) -> (u64, u64) {
        (self.pushed - self.in_effect, self.pops)
    }

    /// What every process, this one included, is to be told.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// Lets the superstep's calls take effect, given each process's changes. Returns the areas that
    /// are removed, in the same order on every process.
    pub fn commit(
        &mut self,
        processes: usize,
        changes: impl Iterator<Item = (usize, Change)>,
    ) -> Result<Vec<S>, String> {
        self.recent = None;
        let mut nulls = HashMap::<u64, usize>::new();
        let mut popped_by = BTreeMap::new();
        for (pid, change) in changes {
            match change {
                Change::PushedNull(number) => *nulls.entry(number).or_default() += 1,
                Change::Popped(number) => {
                    popped_by.entry(number).or_insert(pid);
                }
            }
        }
        for (number, count) in nulls {
            if count == processes {
                self.null_everywhere.insert(number);
            }
        }

        // A pop of NULL stands for one that another process names, while any such is left.
        let Some(unnamed) = self.pops.checked_sub(popped_by.len() as u64) else {
            return Err(different_pops(&popped_by));
        };
        let mut removed: Vec<u64> = popped_by.into_keys().collect();
        for _ in 0..unnamed {
            let all_null = "every process pops NULL, but no registration is NULL on all of them";
            removed.push(self.null_everywhere.pop_last().ok_or(all_null)?);
        }

        for number in self.in_effect..self.pushed {
            self.show_newest(self.by_number[&number].0);
        }
        self.in_effect = self.pushed;
        self.pops = 0;
        self.changes.clear();
        let removed: Vec<_> = removed.into_iter().map(|number| self.remove(number)).collect();
        for &(address, _) in &removed {
            self.show_newest(address);
        }
        Ok(removed.into_iter().map(|(_, area)| area).collect())
    }

    fn remove(&mut self, number: u64) -> (usize, S) {
        let (address, area) =
            self.by_number.remove(&number).expect("all processes push equally often");
        if let Some(stack) = self.by_address.get_mut(&address) {
            stack.numbers.remove(&number);
        }
        (address, area)
    }

    fn show_newest(&mut self, address: usize) {
        let Some(stack) = self.by_address.get_mut(&address) else { return };
        match stack.numbers.last() {
            Some(number) => stack.visible = Some(self.by_number[number].1),
            None => drop(self.by_address.remove(&address)),
        }
    }
}

#[cold]
fn not_found(address: usize, is_pushed: bool) -> String {
    match (address, is_pushed) {
        (NULL, _) => "NULL names no area: a process that registers NULL takes no part".into(),
        (_, true) => format!("{address:#x} is registered only from the next bsp_sync on"),
        (_, false) => format!("{address:#x} is not registered"),
    }
}

fn different_pops(popped_by: &BTreeMap<u64, usize>) -> String {
    // Each registration is listed under the first process to pop it, so a later process's is one
    // that the earlier do not pop.
    let (number, pid) = popped_by.iter().max_by_key(|(_, pid)| **pid).expect("too many, not none");
    let first = popped_by.values().min().expect("too many, not none");
    format!(
        "the processes pop different registrations: process {pid} pops that of bsp_push_reg call \
         number {}, and process {first} does not",
        number + 1
    )
}

/// One multiplication. Addresses are the program's own, so nobody chooses them to collide.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    #[inline]
    fn write_usize(&mut self, address: usize) {
        let product = address as u128 * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("only addresses are hashed");
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
