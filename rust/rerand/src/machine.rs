// SPDX-License-Identifier: GPL-2.0

//! What the mover asks of the system around it. Each of these may sleep.

use crate::stack::Stack;
use core::sync::atomic::AtomicU64;
use ironheap_base::{Address, Frame, StoreBox, WritesAnywhere};

/// A page table of any level.
pub type Table = [AtomicU64; 512];

/// There is no memory, or no free address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory;

/// Names a [`Counter::Entered`] and a [`Counter::Left`] on each CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Counters(pub usize);

/// Both only ever grow. A caller may enter on one CPU and leave on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// Calls that have begun.
    Entered,
    /// Calls that have ended.
    Left,
}

/// A page of the machine's store.
#[derive(Clone, Copy)]
pub struct KeyPage {
    /// Where it can always be read.
    pub address: Address,
    /// What aliases map.
    pub frame: Frame,
}

/// An x86-64 machine.
///
/// Only the [`Mover`](crate::mover::Mover) that owns a machine calls it. Each frame, key page and
/// set of counters that it passes came from this machine, or is a page table of its
/// [`Layout`](crate::region::Layout). Each address is in the [`Code`](crate::code::Code) of a
/// module that is being added, or was added and has not been removed.
pub trait Machine {
    /// Holds all that decides which code runs, and what is mapped.
    type Store: WritesAnywhere;

    /// Moves `value` to a part of the store that is never freed. If it can change while it is
    /// shared, it does so only through cells of the store.
    fn new_record<T: 'static>(&self, value: T) -> Result<StoreBox<T, Self::Store>, OutOfMemory>;

    /// Moves `stack` to memory that wrappers can write, and that is never freed.
    fn new_stack_record(&self, stack: Stack) -> Result<&'static Stack, OutOfMemory>;

    /// Gets a key page, which is never freed.
    fn new_key_page(&self) -> Result<KeyPage, OutOfMemory>;

    /// Writes a word of a module's constants.
    fn write_constant(&self, place: Address, word: usize);

    /// Gets a zeroed page.
    fn new_page(&self) -> Result<Frame, OutOfMemory>;

    /// Takes back a page from [`Machine::new_page`], which no CPU can reach any more.
    fn free_page(&self, frame: Frame);

    /// The page table in `frame`.
    fn table(&self, frame: Frame) -> &Table;

    /// The page that holds a module's code at `load_address`.
    fn code_frame(&self, load_address: Address) -> Frame;

    /// Fills a generation's own page, which is not mapped in any alias.
    fn write_key(&self, page: KeyPage, key: u64);

    /// Gets counters that are zero, and are never freed.
    fn new_counters(&self) -> Result<Counters, OutOfMemory>;

    /// Adds up one counter of every CPU. Reads are not reordered with those of an earlier call.
    fn sum(&self, counters: Counters, which: Counter) -> usize;

    /// The CPUs that there can be are numbered below this.
    fn cpus(&self) -> usize;

    /// Puts `stack` into a slot of a CPU's pool.
    fn offer_stack(&self, cpu: usize, slot: usize, stack: &'static Stack);

    /// Whether anyone is walking the stack of another task, which may have left it since.
    fn stacks_are_watched(&self) -> bool;

    /// Returns when every CPU has passed a full memory barrier, or will before it calls a module.
    fn fence_everywhere(&self);

    /// Returns when no CPU has a translation cached, or walks the tables, from before the call.
    /// It is a fence too.
    fn flush_everywhere(&self);

    /// Bits that nobody can predict.
    fn random(&self) -> u64;

    /// Nanoseconds on a clock that never goes back.
    fn now(&self) -> u64;
}
