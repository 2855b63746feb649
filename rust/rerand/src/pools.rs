// SPDX-License-Identifier: GPL-2.0

//! The stacks that wrappers switch to: a few for each CPU, each moved after it has been used.
//!
//! Whoever sets a stack's busy bit owns it, wrapper and mover alike, so a task can give it back on
//! any CPU. A stack that a move finds busy may be a sleeper's. It gets a successor in its slot.

use crate::chain::{Chain, Record};
use crate::machine::{Machine, OutOfMemory};
use crate::region::{Mapping, Region};
use crate::stack::{Stack, STACKS_PER_CPU, STACK_PAGES};
use core::mem::{self, size_of};
use core::sync::atomic::{AtomicUsize, Ordering::*};
use ironheap_base::{Frame, WritesAnywhere, PAGE_SIZE};

/// Takes a used stack whose address nobody needs any more.
fn claim(stack: &Stack, machine: &impl Machine) -> bool {
    let claim = (stack.state).compare_exchange(Stack::USED, Stack::BUSY, SeqCst, Relaxed);
    // Whoever starts to watch after the claim cannot come upon this stack.
    if claim.is_ok() && machine.stacks_are_watched() {
        stack.state.store(Stack::USED, Release);
        return false;
    }
    claim.is_ok()
}

/// The mover's side of a stack. It is busy for as long as it has no mapping.
struct Backing {
    shared: &'static Stack,
    frames: [Option<Frame>; STACK_PAGES],
    mapping: Option<Mapping>,
    /// Where it was before this move.
    previous: Option<Mapping>,
}

impl Backing {
    fn new<M: Machine>(machine: &M) -> Result<Record<Self, M::Store>, OutOfMemory> {
        let shared = machine.new_stack_record(Stack {
            state: AtomicUsize::new(Stack::BUSY),
            top: AtomicUsize::new(0),
        })?;
        let backing = Self {
            shared,
            frames: [None; STACK_PAGES],
            mapping: None,
            previous: None,
        };
        Record::new(machine, backing)
    }

    /// Maps a stack that the mover owns at a new address, and lets it go.
    fn renew(&mut self, machine: &impl Machine, region: &mut Region) -> Result<(), OutOfMemory> {
        let mut frames = [Frame(0); STACK_PAGES];
        for (frame, owned) in frames.iter_mut().zip(&mut self.frames) {
            *frame = owned.map_or_else(|| machine.new_page(), Ok)?;
            *owned = Some(*frame);
        }
        let bits = region.layout.stack_bits;
        let mapping = region.map(machine, STACK_PAGES, |index| (frames[index], bits))?;
        let top = (mapping.start).plus(STACK_PAGES * PAGE_SIZE - size_of::<usize>());
        self.previous = self.mapping.replace(mapping);
        self.shared.top.store(top.0, Relaxed);
        self.shared.state.store(0, Release);
        Ok(())
    }

    fn move_if_used(
        &mut self,
        machine: &impl Machine,
        region: &mut Region,
    ) -> Result<(), OutOfMemory> {
        if !claim(self.shared, machine) {
            return Ok(());
        }
        (self.renew(machine, region)).inspect_err(|_| self.shared.state.store(Stack::USED, Release))
    }

    fn free_pages(&mut self, machine: &impl Machine) {
        let frames = mem::take(&mut self.frames).into_iter().flatten();
        frames.for_each(|frame| machine.free_page(frame));
    }
}

struct Pool<S> {
    cpu: usize,
    slots: [Option<Record<Backing, S>>; STACKS_PER_CPU],
}

impl<S: WritesAnywhere> Pool<S> {
    fn renew(
        &mut self,
        machine: &impl Machine<Store = S>,
        region: &mut Region,
        spare: &mut Chain<Backing, S>,
        lent: &mut Chain<Backing, S>,
    ) -> Result<(), OutOfMemory> {
        for (index, slot) in self.slots.iter_mut().enumerate() {
            if let Some(idle) = slot.as_mut().filter(|it| !it.shared.is_busy()) {
                if idle.shared.is_used() {
                    idle.edit(|idle| idle.move_if_used(machine, region))?;
                }
                continue;
            }
            let mut fresh = spare.pop().map_or_else(|| Backing::new(machine), Ok)?;
            if let Err(error) = fresh.edit(|fresh| fresh.renew(machine, region)) {
                fresh.edit(|fresh| fresh.free_pages(machine));
                spare.push(fresh);
                return Err(error);
            }
            machine.offer_stack(self.cpu, index, fresh.shared);
            if let Some(busy) = slot.replace(fresh) {
                lent.push(busy);
            }
        }
        Ok(())
    }

    fn unmap_old(&mut self, machine: &impl Machine, region: &mut Region) {
        let stacks = self.slots.iter_mut().flatten();
        let moved = stacks.filter(|it| it.previous.is_some());
        for previous in moved.filter_map(|it| it.edit(|it| it.previous.take())) {
            region.unmap(machine, previous);
        }
    }
}

pub(crate) struct Pools<S> {
    pools: Chain<Pool<S>, S>,
    /// Those that were busy when they lost their slot.
    lent: Chain<Backing, S>,
    /// Those whose pages wait for a flush.
    unmapped: Chain<Backing, S>,
    spare: Chain<Backing, S>,
}

impl<S: WritesAnywhere> Pools<S> {
    pub(crate) const fn new() -> Self {
        Self {
            pools: Chain::new(),
            lent: Chain::new(),
            unmapped: Chain::new(),
            spare: Chain::new(),
        }
    }

    /// Fills the pools, and moves what has been used. [`Pools::unmap_old`] must follow.
    pub(crate) fn renew(
        &mut self,
        machine: &impl Machine<Store = S>,
        region: &mut Region,
    ) -> Result<(), OutOfMemory> {
        for cpu in self.pools.iter().count()..machine.cpus() {
            let slots = Default::default();
            self.pools.push(Record::new(machine, Pool { cpu, slots })?);
        }
        let mut outcome = Ok(());
        self.pools.edit_each(|pool| {
            let (spare, lent) = (&mut self.spare, &mut self.lent);
            outcome = outcome.and_then(|()| pool.renew(machine, region, spare, lent));
        });
        outcome
    }

    /// Unmaps the addresses that stacks have left.
    pub(crate) fn unmap_old(&mut self, machine: &impl Machine, region: &mut Region) {
        self.pools.edit_each(|pool| pool.unmap_old(machine, region));
    }

    /// Unmaps the lent stacks that have come back.
    pub(crate) fn unmap_returned(&mut self, machine: &impl Machine, region: &mut Region) {
        if !self.lent.iter().any(|stack| stack.shared.is_used()) {
            return;
        }
        self.lent.move_to(&mut self.unmapped, |stack| {
            let is_back = claim(stack.shared, machine);
            if let Some(mapping) = is_back.then(|| stack.mapping.take()).flatten() {
                region.unmap(machine, mapping);
            }
            is_back
        });
    }

    /// Flushes the TLBs, after which the pages of unmapped stacks can go.
    pub(crate) fn free_unmapped(&mut self, machine: &impl Machine, region: &mut Region) {
        region.flush(machine);
        self.unmapped.move_to(&mut self.spare, |stack| {
            stack.free_pages(machine);
            true
        });
    }

    pub(crate) fn lent(&self) -> usize {
        self.lent.iter().count()
    }
}
