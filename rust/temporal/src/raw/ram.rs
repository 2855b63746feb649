// SPDX-License-Identifier: GPL-2.0

//! What a scan asks of the machine, and reading memory that others are using.

use super::machine::{Machine, Table};
use core::marker::PhantomData;
use core::mem::size_of;
use core::ops::Range;
use ironheap_base::{Address, Frame};

const WORD: usize = size_of::<usize>();

/// How many words are sifted at a time. An allocation that helps has them on its stack.
const CHUNK_WORDS: usize = 64;

/// Where the words that may be pointers go.
pub(crate) struct Sieve([usize; CHUNK_WORDS]);

impl Sieve {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self([0; CHUNK_WORDS])
    }
}

impl Drop for Sieve {
    /// The stack is scanned too, and a copy there may count where the word itself does not.
    #[inline(always)]
    fn drop(&mut self) {
        self.0 = [0; CHUNK_WORDS];
        core::hint::black_box(&self.0);
    }
}

/// What a page of RAM is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageKind {
    /// The page allocator has it.
    Free,
    /// The hardware has found an error in it, and a read would halt the machine.
    Poisoned,
    /// It is in a slab.
    Slab,
    /// A page table, a huge page, compressed swap or a ballooned page.
    Typed,
    /// Anonymous memory, the page cache, or whatever else is mapped into a process.
    User,
    /// The metadata of the allocator or of a layer.
    Metadata,
    /// The kernel's code or constants.
    Constant,
    /// Any other page of the kernel's.
    Kernel,
}

/// What the system knows of a page.
#[derive(Clone, Copy, Debug)]
pub struct PageFacts {
    /// What it is used for.
    pub kind: PageKind,
    /// How many pages from this one on were seen to be of that kind. It is at least 1.
    pub pages: usize,
}

/// The kernel's page tables.
#[derive(Clone)]
pub struct KernelTables {
    /// The top one, of which the upper half is the kernel's. Each process has a copy.
    pub top: &'static Table,
    /// Four or five.
    pub levels: u32,
    /// Addresses whose entries must be left alone, and which hold nothing while CPUs are stopped.
    /// Both ends are multiples of 1 GiB.
    pub untracked: Range<Address>,
}

/// A machine whose memory can be scanned while it runs.
///
/// For a scan to miss nothing, every write to a page that it reads must go through
/// [`Ram::kernel_tables`]. And while tracking is on, [`crate::Temporal::note_written`] must hear of
/// each page that the kernel has started to use, and of each whose dirty bit it is about to drop.
///
/// # Safety
///
/// - Each present entry in [`Ram::kernel_tables`] maps a page, or links a table that lies at
///   [`Machine::address_of`] its frame. While the tables are locked, one that has been unlinked is
///   not freed before every CPU has allowed interrupts. Their accessed and dirty bits, and bit 11 of
///   a link, may be changed at any time.
/// - [`Ram::sift`] writes no more words than it is asked to read.
/// - No call of the task of [`Ram::stop_machine`] outlasts that.
pub unsafe trait Ram: Machine {
    /// Keeps interrupts off on this CPU.
    type Quiet;

    /// Lets [`Ram::sift`] survive a fault. The task is pinned meanwhile.
    type Reading;

    /// They never change.
    fn kernel_tables() -> KernelTables;

    /// Runs `work` while no table is freed but after an interrupt on every CPU. It sleeps.
    fn with_tables_locked(work: &mut dyn FnMut());

    /// Lasts until the result is dropped.
    fn hold_interrupts() -> Self::Quiet;

    /// Maps the large page at `address` with small ones that all count as written, and says whether
    /// it could. That may last only for as long as tracking is on. It sleeps.
    fn split_mapping(address: Address) -> bool;

    /// Turns the calls of [`crate::Temporal::note_written`] on or off. It sleeps.
    fn set_tracking(is_on: bool);

    /// Interrupts every CPU, wherever it is, and calls `task` there with their number. Each has
    /// its registers on a stack by then, and flushes its TLB afterwards. It sleeps.
    fn stop_machine(task: &(dyn Fn(usize) + Sync));

    /// How many CPUs there were a moment ago.
    fn online_cpus() -> usize;

    /// Nanoseconds, which pass even with interrupts off. CPUs may differ a little.
    fn now() -> u64;

    /// Passes a moment in a loop that waits for another CPU.
    fn relax();

    /// Frames among which those of this CPU's node lie.
    fn local_frames() -> Range<Frame>;

    /// It takes no lock, and may be wrong only of a page whose use changes meanwhile.
    ///
    /// # Safety
    ///
    /// The task is pinned, and `frame` was RAM that is online at some time since.
    unsafe fn facts(frame: Frame) -> PageFacts;

    /// Whether the frame is mapped at its [`Machine::address_of`], and is not a device's.
    fn is_cached(frame: Frame) -> bool;

    /// Lasts until the result is dropped.
    fn begin_reading() -> Self::Reading;

    /// Copies those of the `count` words at `from` that are not below `lowest`, and says how many.
    ///
    /// # Safety
    ///
    /// The task is reading. The words are aligned, and are RAM that is not poisoned, if they are
    /// mapped at all. `to` has space for `count`.
    unsafe fn sift(from: Address, count: usize, lowest: Address, to: *mut usize) -> usize;
}

/// Frames that are RAM.
///
/// # Invariants
///
/// They are online, and stay so until a grace period after [`crate::Temporal::remove_ram`].
pub struct RamFrames(pub(crate) Range<usize>);

impl RamFrames {
    /// # Safety
    ///
    /// The `frames` meet the type's invariants.
    pub unsafe fn new(frames: Range<Frame>) -> Self {
        Self(frames.start.0..frames.end.0)
    }
}

/// A frame that a pinned task has found among those that were given as [`RamFrames`]. Only
/// `frames.rs` makes one.
#[derive(Clone, Copy)]
pub(crate) struct RamPage<'pin>(Frame, PhantomData<&'pin ()>);

impl<'pin> RamPage<'pin> {
    #[inline(always)]
    pub(crate) fn new<M: Ram>(frame: Frame, _: &'pin M::Pin) -> Self {
        Self(frame, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn frame(self) -> Frame {
        self.0
    }

    #[inline(always)]
    pub(crate) fn facts<M: Ram>(self) -> PageFacts {
        // SAFETY: It was found to be RAM under a pin that is still held.
        unsafe { M::facts(self.0) }
    }

    /// The whole words among those `offsets`, in a page that is not poisoned.
    #[inline(always)]
    pub(crate) fn words<M: Ram>(self, offsets: Range<usize>) -> Words {
        let page = M::address_of(self.0);
        let in_page = |offset: usize| page.plus(offset.min(ironheap_base::PAGE_SIZE));
        // SAFETY: They are in this page of RAM.
        unsafe { Words::new(in_page(offsets.start)..in_page(offsets.end)) }
    }
}

/// Words that have yet to be read.
///
/// # Invariants
///
/// Both ends are aligned. What lies between them is RAM that is not poisoned, if it is mapped.
pub(crate) struct Words(Range<usize>);

impl Words {
    /// The whole words in `range`.
    ///
    /// # Safety
    ///
    /// The range is RAM that is not poisoned, if it is mapped.
    #[inline(always)]
    pub(super) unsafe fn new(range: Range<Address>) -> Self {
        Self(range.start.0.wrapping_add(WORD - 1) / WORD * WORD..range.end.0 / WORD * WORD)
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> usize {
        self.0.len()
    }

    /// Shows those that are not below `lowest`, some at a time.
    #[inline(always)]
    pub(crate) fn sift<M: Ram>(
        mut self,
        lowest: Address,
        (_, Sieve(kept)): (&M::Reading, &mut Sieve),
        mut visit: impl FnMut(&[usize]),
    ) {
        while !self.0.is_empty() {
            let count = (self.bytes() / WORD).min(CHUNK_WORDS);
            // SAFETY: The words are as the invariants say, and `kept` has space for them all.
            let found = unsafe { M::sift(Address(self.0.start), count, lowest, kept.as_mut_ptr()) };
            visit(kept.get(..found).unwrap_or_default());
            self.0.start = self.0.start.wrapping_add(count * WORD);
        }
    }
}
