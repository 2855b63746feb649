// SPDX-License-Identifier: GPL-2.0

//! A CPU's quarantine, and the stages that a slab goes through in it.

use super::arena::Arena;
use super::end::EndedSlab;
use super::guard::Unused;
use super::meta::{HeldSlice, Link, Meta};
use super::queue::{Owned, Queue};
use super::types::{
    Cache, Heap, LockedQuarantine, Platform, Quarantine, Slab, SlabRef, Slot, Spare, SPARE_QUEUES,
};
use crate::debug::check;
use crate::flags::SlabFlags;
use crate::guard;
use crate::policy::Reuse;
use crate::quarantine::{DeadSlab, Pages};
use core::mem::size_of;
use core::ptr;
use ironheap_base::{Address, Block, Cell, Effort, Locked, Placement};

/// How many of the newest spares in a queue are looked at for a cache.
const COMPARED_SPARES: usize = 8;

/// In a large object's count of dead slots: it was not wiped, as its pages had another user.
const NOT_WIPED: u16 = 1;

type QuarantineLinks<P> = HeldSlice<Link<LockedQuarantine<P>, <P as Platform>::Store>>;

pub(super) fn new_quarantines<P: Platform>(
    arena: &Arena<P>,
    request: P::Request,
) -> Option<QuarantineLinks<P>> {
    let count = if P::SCANS { P::possible() } else { 0 };
    let place = arena.alloc(QuarantineLinks::<P>::bytes(count), request)?;
    // SAFETY: `place` is new and never freed, and each link goes straight there.
    let links =
        unsafe { QuarantineLinks::<P>::new::<P::Store>(place, count, |_| Link::for_store()) };
    for link in links.iter() {
        let bytes = size_of::<LockedQuarantine<P>>();
        let place = match count <= P::FEW_CPUS {
            true => arena.alloc(bytes, request),
            false => arena.alloc_lines(bytes, request),
        }?;
        // SAFETY: `place` is new and never freed, and the lock and its cells go straight there.
        let quarantine = unsafe {
            let quarantine = Quarantine::<P> {
                open: Queue::for_store(),
                sealed: Queue::for_store(),
                closing: Queue::for_store(),
                uncounted: Cell::for_store(0),
                bytes: Cell::for_store(0),
                spares: core::array::from_fn(|_| Queue::for_store()),
            };
            Meta::new::<P::Store>(place, Locked::for_store(quarantine))
        };
        link.publish(Some(quarantine.as_raw()));
    }
    Some(links)
}

#[inline(always)]
fn spare_queue<P: Platform>(cache: &Cache<P>) -> usize {
    let mixed = (ptr::from_ref(cache) as usize).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed.checked_shr(usize::BITS - SPARE_QUEUES.ilog2())).unwrap_or(0)
}

impl<P: Platform> Heap<P> {
    #[inline(always)]
    pub(crate) fn quarantine(&self, cpu: usize) -> Option<&LockedQuarantine<P>> {
        // SAFETY: A quarantine is made with the heap, and is never freed.
        Some(unsafe { self.quarantines.get(cpu)?.get()?.as_ref() })
    }

    /// The size of the slabs that are in quarantine or are spare.
    pub fn quarantined_bytes(&self) -> usize {
        let all = (0..).map_while(|cpu| self.quarantine(cpu));
        all.map(|it| it.lock().bytes.get()).sum()
    }

    /// Wipes a large object, and has a scanned slab wait. Without quarantines, it is leaked.
    #[inline(always)]
    pub(crate) fn enter_quarantine(&self, ended: EndedSlab<P>) {
        let slab = ended.get();
        if slab.flags().has(SlabFlags::LARGE) {
            match P::is_shared(&slab.block()) {
                true => slab.dead.set(NOT_WIPED),
                // SAFETY: The slab has ended and is still mapped, and large objects are guarded.
                false => unsafe { Unused::<P>::new(slab.base, slab.bytes()) }.wipe(),
            }
        } else {
            // One that has ended empty has counted nothing.
            slab.dead.set(slab.objects);
        }
        if let Some(quarantine) = self.quarantine(slab.maker.into()) {
            let (quarantine, bytes) = (quarantine.lock(), slab.bytes());
            let uncounted = quarantine.uncounted.get() + bytes;
            quarantine.bytes.set(quarantine.bytes.get() + bytes);
            quarantine.open.push(ended);
            let is_counted = P::count_quarantined(uncounted);
            (quarantine.uncounted).set(if is_counted { 0 } else { uncounted });
        }
    }

    /// Lets the platform settle what it keeps for the slots of a guarded slab.
    #[inline(always)]
    pub(crate) fn end_extension(&self, ended: &EndedSlab<P>) {
        let slab = ended.get();
        if let Some((owner, array)) = slab.cache.owner().zip(slab.extension()) {
            let _pin = P::pin();
            // SAFETY: The array is the slab's, which has ended.
            unsafe { P::extension_ended(owner, array, slab.objects) }
        }
    }

    /// The first step of a rotation: sets apart what has ended so far in the quarantine of `cpu`.
    /// Says whether that has any slab, spares included.
    pub fn seal_quarantine(&self, cpu: usize) -> bool {
        self.quarantine(cpu).is_some_and(|quarantine| {
            let quarantine = quarantine.lock();
            quarantine.sealed.append(&quarantine.open);
            quarantine.uncounted.set(0);
            quarantine.bytes.get() != 0
        })
    }

    /// The second step: shows each sealed slab to `close`, and takes it out of the table. The task
    /// is not pinned meanwhile.
    ///
    /// # Safety
    ///
    /// No other step is under way for `cpu`, and a grace period has passed since it was last sealed.
    /// `close` begins to close the slab's address.
    #[inline]
    pub unsafe fn close_sealed(&self, cpu: usize, mut close: impl FnMut(&DeadSlab<'_, P>)) {
        let Some(quarantine) = self.quarantine(cpu) else {
            return;
        };
        let (sealed, closing) = (Queue::new(), Queue::new());
        sealed.swap(&quarantine.lock().sealed);
        while let Some(ended) = sealed.pop() {
            let slab = ended.get();
            // Its pages could still be written while it waited.
            if slab.cache.is_debugged {
                check::validate(slab);
            }
            close(&DeadSlab(slab));
            // SAFETY: The entries get no target. The slab's owner is consumed here, and it is then
            // out of the table, with its pages.
            closing.push(unsafe {
                self.set_frames_of(&slab, None);
                Owned::new(slab)
            });
        }
        quarantine.lock().closing.append(&closing);
    }

    /// The last step: releases the spares that nobody has wanted, shows the block of each closing
    /// slab to `closed`, and does with it as `pages` says. Calls `cond_resched` between slabs, and
    /// returns the size of those that were closing.
    ///
    /// # Safety
    ///
    /// No other step is under way for `cpu`. A grace period has passed since [`Heap::close_sealed`],
    /// and no CPU can reach those slabs by their addresses.
    #[inline]
    pub unsafe fn finish_closing(
        &self,
        cpu: usize,
        pages: Pages,
        mut closed: impl FnMut(&Block),
        cond_resched: impl Fn(),
    ) -> usize {
        let Some(quarantine) = self.quarantine(cpu) else {
            return 0;
        };
        let (closing, unwanted) = (Queue::new(), Queue::new());
        {
            let quarantine = quarantine.lock();
            closing.swap(&quarantine.closing);
            (quarantine.spares.iter()).for_each(|queue| unwanted.append(queue));
        }
        let mut bytes = 0;
        while let Some(slab) = closing.pop() {
            // SAFETY: Its owner is consumed here. By the conditions above, it is now a spare.
            let spare: Owned<_, Spare> = unsafe { Owned::new(slab.get()) };
            let slab = spare.get();
            closed(&slab.block());
            bytes += slab.bytes();
            let is_plain = !slab.cache.is_debugged
                && !slab.flags().has(SlabFlags::LARGE | SlabFlags::RESERVES);
            match pages == Pages::Keep && is_plain {
                true => quarantine.lock().spares[spare_queue(&slab.cache)].push(spare),
                false => unwanted.push(spare),
            }
            cond_resched();
        }
        while let Some(spare) = unwanted.pop() {
            let (block, size) = (spare.get().block(), spare.get().bytes());
            // SAFETY: A spare has its pages, which nobody can reach, and left the table a grace
            // period ago.
            unsafe {
                scrub(spare.get(), P::direct_address(&block));
                self.free_slab(spare, true);
            }
            let quarantine = quarantine.lock();
            quarantine.bytes.set(quarantine.bytes.get() - size);
            drop(quarantine);
            cond_resched();
        }
        bytes
    }

    /// Makes a new slab of one of this CPU's spares, at a new address, and takes one of its slots.
    #[inline(always)]
    pub(crate) fn grow_from_spare(
        &self,
        cache: &Cache<P>,
        placement: Placement,
        effort: Effort,
        request: P::Request,
    ) -> Option<Slot<P>> {
        if !P::SCANS || cache.policy.reuse != Reuse::Scanned {
            return None;
        }
        let node = match placement {
            Placement::Only(node) | Placement::Prefer(node) => node,
            Placement::Anywhere => P::local_node(),
        };
        let fits = |slab: &Slab<P>| ptr::eq(cache, &*slab.cache) && slab.flags().node() == node;
        let quarantine = self.quarantine(P::current(&P::pin()))?;
        let spare = {
            let quarantine = quarantine.lock();
            let queue = &quarantine.spares[spare_queue(cache)];
            // SAFETY: The closure only compares.
            let spare = unsafe { queue.take_newest_if(COMPARED_SPARES, fits) }?;
            (quarantine.bytes).set(quarantine.bytes.get() - spare.get().bytes());
            spare
        };
        let (old, block) = (spare.get(), spare.get().block());
        // SAFETY: This task owns the spare, whose address has been closed.
        let Some(base) = (unsafe { P::realias(&block, effort, request) }) else {
            let quarantine = quarantine.lock();
            quarantine.bytes.set(quarantine.bytes.get() + old.bytes());
            quarantine.spares[spare_queue(cache)].push(spare);
            return None;
        };
        // SAFETY: The spare's owner is consumed here, and nobody has seen its descriptor for a
        // grace period. That has the space that it had, is counted, and its frames have entries.
        // Its pages are mapped at `base`, which nobody else knows.
        unsafe {
            scrub(old, base);
            let (place, objects, extension) = (old.as_raw().cast(), old.objects, old.extension());
            let block = Block { base, ..block };
            let slab = Slab::place(place, cache, block, objects, P::shuffle_seed());
            if extension.is_some() {
                slab.extension.publish(extension);
                slab.flags.set(slab.flags.get() | SlabFlags::WATCHED);
            }
            self.open_slab(slab)
        }
    }
}

/// Reports each write to a slab's freed objects, and leaves it all zeros.
///
/// # Safety
///
/// The slab is a spare, and its pages are mapped `at` that address.
unsafe fn scrub<P: Platform>(slab: SlabRef<'_, P>, at: Address) {
    let cache = &*slab.cache;
    let is_large = slab.flags().has(SlabFlags::LARGE);
    if !cache.is_guarded() || is_large && slab.dead() == NOT_WIPED {
        return;
    }
    // SAFETY: Nobody else can reach the pages.
    let whole = unsafe { Unused::<P>::new(at, slab.bytes()) };
    if cache.policy.wipes() {
        if !cache.is_debugged && whole.is_blank() {
            return;
        }
        for slot in slab.slots() {
            // SAFETY: The cache is guarded, and that is the slot's place in this mapping.
            let object =
                unsafe { slot.guarded_bytes(at.plus(slot.address().offset_from(slab.base))) };
            if let Some(damage) = object.find_written() {
                guard::report(slot, damage);
            }
        }
    }
    whole.wipe()
}
