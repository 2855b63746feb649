// SPDX-License-Identifier: GPL-2.0

//! The addresses that a scan is looking for pointers to, in a form that is quick to ask.
//!
//! It has a bit for each 64 bytes, in three levels: a hash of the GiB, the 2 MiB, and the page.
//! Nothing is ever missing on the way, as levels that say no or yes to everything are shared. So a
//! question takes no branch, and a lack of memory only makes the answer yes more often.

use super::machine::{Machine, Scanning};
use super::pages::{zeroed, Kind, Plain};
use crate::layout::{ENTRIES, LEAF_BYTES, MIDDLE_BYTES};
use core::marker::PhantomData;
use core::ops::Range;
use core::ptr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use ironheap_base::{Address, PAGE_SIZE};

const GRANULE: usize = PAGE_SIZE / usize::BITS as usize;

/// The words of a leaf, or the addresses of the next level.
type Level = [AtomicUsize; ENTRIES];

/// The shared levels of one height.
struct Shared {
    no: &'static Level,
    yes: &'static Level,
}

/// # Invariants
///
/// Each entry of `top` and of a middle level is the address of a shared level of the next height,
/// or of a page of [`Plain`] that no other entry has. Such a page is freed only by
/// [`Targets::clear`], a grace period after it was unlinked.
pub(crate) struct Targets<M> {
    top: &'static [AtomicUsize],
    /// Leaves as many bits of a hash as `top` has a use for.
    shift: u32,
    middles: Shared,
    leaves: Shared,
    lowest: AtomicUsize,
    machine: PhantomData<fn() -> M>,
}

fn address_of(level: &Level) -> usize {
    ptr::from_ref(level) as usize
}

fn fill(level: &[AtomicUsize], value: usize) {
    level.iter().for_each(|it| it.store(value, Relaxed));
}

/// # Safety
///
/// `link` is in the top or a middle level of some [`Targets`], whose pages stay during `'a`.
#[inline(always)]
unsafe fn follow<'a>(link: &AtomicUsize) -> &'a Level {
    // SAFETY: By that type's invariants, it leads to a level.
    unsafe { &*(link.load(Acquire) as *const Level) }
}

impl<M: Machine> Targets<M> {
    /// With room for about so many `bytes` of addresses before their hashes collide.
    pub(crate) fn new(bytes: usize, request: M::Request) -> Option<Self> {
        let entries = (bytes / MIDDLE_BYTES)
            .clamp(2 * ENTRIES, 64 * ENTRIES)
            .next_power_of_two();
        let top = zeroed::<Plain<M>, AtomicUsize>(entries, request)?;
        let [no_middle, yes_middle, no, yes] = zeroed::<Plain<M>, Level>(4, request)? else {
            return None;
        };
        fill(yes, usize::MAX);
        fill(yes_middle, address_of(yes));
        fill(no_middle, address_of(no));
        fill(top, address_of(no_middle));
        Some(Self {
            top,
            shift: usize::BITS - entries.trailing_zeros(),
            middles: Shared {
                no: no_middle,
                yes: yes_middle,
            },
            leaves: Shared { no, yes },
            lowest: AtomicUsize::new(usize::MAX),
            machine: PhantomData,
        })
    }

    /// No target lies below it.
    #[inline(always)]
    pub(crate) fn lowest(&self) -> Address {
        Address(self.lowest.load(Relaxed))
    }

    /// For many questions in a row.
    #[inline(always)]
    pub(crate) fn lookup<'a>(&self, _: &'a M::Pin) -> Lookup<'a> {
        Lookup {
            top: self.top,
            shift: self.shift,
        }
    }

    /// Adds `range`, and the rest of the granules at its ends.
    #[inline]
    pub(crate) fn add(&self, range: Range<Address>) {
        if range.start.0 < self.lowest.load(Relaxed) {
            self.lowest.fetch_min(range.start.0, Relaxed);
        }
        let mut start = range.start.0;
        while start < range.end.0 {
            let last = (start | (LEAF_BYTES - 1)).min(range.end.0 - 1);
            self.add_in_leaf(start, last, &M::pin());
            start = last + 1;
        }
    }

    #[inline(always)]
    fn add_in_leaf(&self, first: usize, last: usize, pin: &M::Pin) {
        let top = self.lookup(pin).top_link(first);
        let Some(middle) = own_level::<M>(top, &self.middles, address_of(self.leaves.no), pin)
        else {
            return;
        };
        let link = &middle[first / LEAF_BYTES % ENTRIES];
        let [no, yes] = [self.leaves.no, self.leaves.yes].map(address_of);
        if last - first == LEAF_BYTES - 1 && link.compare_exchange(no, yes, AcqRel, Acquire).is_ok()
        {
            return;
        }
        let Some(leaf) = own_level::<M>(link, &self.leaves, 0, pin) else {
            return;
        };
        let bit = |address: usize| address / GRANULE % usize::BITS as usize;
        let mut bits = usize::MAX << bit(first);
        for page in first / PAGE_SIZE..last / PAGE_SIZE {
            leaf[page % ENTRIES].fetch_or(bits, Relaxed);
            bits = usize::MAX;
        }
        let up_to_last = usize::MAX >> (usize::BITS as usize - 1 - bit(last));
        leaf[last / PAGE_SIZE % ENTRIES].fetch_or(bits & up_to_last, Relaxed);
    }

    /// Removes all targets. It sleeps.
    pub(crate) fn clear(&self, _: &mut Scanning) {
        self.lowest.store(usize::MAX, Relaxed);
        let [no, yes] = [self.middles.no, self.middles.yes].map(address_of);
        // The middle levels have no word to spare, so they wait here, a few at a time.
        let mut unlinked = (self.top.iter())
            .filter(|link| link.load(Relaxed) != no)
            .map(|link| link.swap(no, AcqRel))
            .filter(|&middle| middle != yes)
            .peekable();
        while unlinked.peek().is_some() {
            let mut batch = [0; 64];
            (batch.iter_mut().zip(&mut unlinked)).for_each(|(place, middle)| *place = middle);
            M::wait_for_readers();
            for middle in batch.into_iter().filter(|&middle| middle != 0) {
                // SAFETY: It is a page that was unlinked a grace period ago.
                unsafe { self.free_middle(middle) };
            }
        }
    }

    /// # Safety
    ///
    /// `middle` is a middle level that is not shared, and that nobody else can reach.
    unsafe fn free_middle(&self, middle: usize) {
        let shared = [self.leaves.no, self.leaves.yes].map(address_of);
        // SAFETY: The level and the leaves that are not shared are pages of `Plain`, and only it
        // leads to those.
        unsafe {
            let leaves = (*(middle as *const Level))
                .iter()
                .map(|it| it.load(Relaxed));
            for leaf in leaves.filter(|leaf| !shared.contains(leaf)) {
                Plain::<M>::put(Address(leaf));
                M::cond_resched();
            }
            Plain::<M>::put(Address(middle));
        }
    }
}

/// The level that `link` leads to, made its own if it said no to everything. There is none if it
/// says yes to everything, as it does when there is no memory.
#[inline(always)]
fn own_level<'a, M: Machine>(
    link: &AtomicUsize,
    shared: &Shared,
    blank: usize,
    _: &'a M::Pin,
) -> Option<&'a Level> {
    if link.load(Acquire) == address_of(shared.no) {
        unshare::<M>(link, shared, blank);
    }
    // SAFETY: Only `add_in_leaf` calls this, with such a link, and the pin keeps the pages.
    Some(unsafe { follow(link) })
        .filter(|&level| !ptr::eq(level, shared.yes) && !ptr::eq(level, shared.no))
}

#[cold]
fn unshare<M: Machine>(link: &AtomicUsize, shared: &Shared, blank: usize) {
    let page = Plain::<M>::get(0, M::IF_PLENTIFUL);
    if let Some(page) = page.filter(|_| blank != 0) {
        // SAFETY: The page is zeroed, and nobody else has seen it.
        fill(unsafe { &*(page.0 as *const Level) }, blank);
    }
    let new = page.map_or(address_of(shared.yes), |page| page.0);
    let is_linked = (link.compare_exchange(address_of(shared.no), new, Release, Relaxed)).is_ok();
    if let Some(page) = page.filter(|_| !is_linked) {
        // SAFETY: Another CPU was first, so nobody has seen this page.
        unsafe { Plain::<M>::put(page) }
    }
}

/// # Invariants
///
/// The fields are those of some [`Targets`], and the task is pinned during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    top: &'a [AtomicUsize],
    shift: u32,
}

impl<'a> Lookup<'a> {
    #[inline(always)]
    fn top_link(self, address: usize) -> &'a AtomicUsize {
        let hash = (address / MIDDLE_BYTES).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        // SAFETY: The shift leaves a number below the length, which is a power of two.
        unsafe { self.top.get_unchecked(hash.wrapping_shr(self.shift)) }
    }

    /// It says yes of every target, and of some other addresses.
    #[inline(always)]
    pub(crate) fn may_be_target(self, address: usize) -> bool {
        // SAFETY: These are the top and a middle level, and the pin keeps their pages.
        let leaf =
            unsafe { follow(&follow(self.top_link(address))[address / LEAF_BYTES % ENTRIES]) };
        let bits = leaf[address / PAGE_SIZE % ENTRIES].load(Relaxed);
        bits.wrapping_shr((address / GRANULE) as u32) & 1 != 0
    }
}
