// SPDX-License-Identifier: GPL-2.0

//! The stacks that wrappers switch to: a few for each CPU, each moved after it has been used.
//!
//! Whoever sets a stack's busy bit owns it, wrapper and mover alike, so a task can give it back on
//! any CPU. A stack that a move finds busy may be a sleeper's. It gets a successor in its slot.

use crate::chain::{Chain, Record};
use crate::space::{Mapping, Space};
use crate::{Machine, OutOfMemory};
use core::mem::{self, size_of};
use core::sync::atomic::{AtomicUsize, Ordering::*};
use ironheap_base::{Frame, Store, PAGE_SIZE};

/// The slots of a CPU's pool.
pub const STACKS_PER_CPU: usize = 4;
/// The size of a stack.
pub const STACK_PAGES: usize = 4;

/// What wrappers read. Each has a cache line of its own.
#[repr(C, align(64))]
pub struct Stack {
    /// Zero, or the bits below.
    pub state: AtomicUsize,
    /// The address of its last word.
    pub top: AtomicUsize,
}

impl Stack {
    /// A wrapper takes a stack by being the one to set this bit.
    pub const BUSY: usize = 1;
    /// It gives the stack back by storing this.
    pub const USED: usize = 2;

    fn is_used(&self) -> bool {
        self.state.load(Relaxed) == Self::USED
    }

    fn is_busy(&self) -> bool {
        self.state.load(Relaxed) & Self::BUSY != 0
    }

    /// Takes a used stack whose address nobody needs any more.
    fn claim(&self, machine: &impl Machine) -> bool {
        let claim = (self.state).compare_exchange(Self::USED, Self::BUSY, SeqCst, Relaxed);
        // Whoever starts to watch after the claim cannot come upon this stack.
        if claim.is_ok() && machine.stacks_are_watched() {
            self.state.store(Self::USED, Release);
            return false;
        }
        claim.is_ok()
    }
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
        let shared = machine.keep_stack(Stack {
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
    fn renew(&mut self, machine: &impl Machine, space: &mut Space) -> Result<(), OutOfMemory> {
        let mut frames = [Frame(0); STACK_PAGES];
        for (frame, kept) in frames.iter_mut().zip(&mut self.frames) {
            *frame = kept.map_or_else(|| machine.new_page(), Ok)?;
            *kept = Some(*frame);
        }
        let bits = space.layout.stack_bits;
        let mapping = space.map(machine, STACK_PAGES, |index| (frames[index], bits))?;
        let top = (mapping.start).plus(STACK_PAGES * PAGE_SIZE - size_of::<usize>());
        self.previous = self.mapping.replace(mapping);
        self.shared.top.store(top.0, Relaxed);
        self.shared.state.store(0, Release);
        Ok(())
    }

    fn move_if_used(
        &mut self,
        machine: &impl Machine,
        space: &mut Space,
    ) -> Result<(), OutOfMemory> {
        if !self.shared.claim(machine) {
            return Ok(());
        }
        (self.renew(machine, space)).inspect_err(|_| self.shared.state.store(Stack::USED, Release))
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

impl<S: Store> Pool<S> {
    fn renew(
        &mut self,
        machine: &impl Machine<Store = S>,
        space: &mut Space,
        spare: &mut Chain<Backing, S>,
        lent: &mut Chain<Backing, S>,
    ) -> Result<(), OutOfMemory> {
        for (index, slot) in self.slots.iter_mut().enumerate() {
            if let Some(idle) = slot.as_mut().filter(|it| !it.shared.is_busy()) {
                if idle.shared.is_used() {
                    idle.edit(|idle| idle.move_if_used(machine, space))?;
                }
                continue;
            }
            let mut fresh = spare.pop().map_or_else(|| Backing::new(machine), Ok)?;
            if let Err(error) = fresh.edit(|fresh| fresh.renew(machine, space)) {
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

    fn unmap_old(&mut self, machine: &impl Machine, space: &mut Space) {
        let stacks = self.slots.iter_mut().flatten();
        let moved = stacks.filter(|it| it.previous.is_some());
        for previous in moved.filter_map(|it| it.edit(|it| it.previous.take())) {
            space.unmap(machine, previous);
        }
    }
}

pub(crate) struct Stacks<S> {
    pools: Chain<Pool<S>, S>,
    /// Those that were busy when they lost their slot.
    lent: Chain<Backing, S>,
    /// Those whose pages wait for a flush.
    unmapped: Chain<Backing, S>,
    spare: Chain<Backing, S>,
}

impl<S: Store> Stacks<S> {
    pub(crate) const fn new() -> Self {
        Self {
            pools: Chain::new(),
            lent: Chain::new(),
            unmapped: Chain::new(),
            spare: Chain::new(),
        }
    }

    /// Fills the pools, and moves what has been used. [`Stacks::unmap_old`] must follow.
    pub(crate) fn renew(
        &mut self,
        machine: &impl Machine<Store = S>,
        space: &mut Space,
    ) -> Result<(), OutOfMemory> {
        for cpu in self.pools.iter().count()..machine.cpus() {
            let slots = Default::default();
            self.pools.push(Record::new(machine, Pool { cpu, slots })?);
        }
        let mut outcome = Ok(());
        self.pools.edit_each(|pool| {
            let (spare, lent) = (&mut self.spare, &mut self.lent);
            outcome = outcome.and_then(|()| pool.renew(machine, space, spare, lent));
        });
        outcome
    }

    /// Unmaps the addresses that stacks have left.
    pub(crate) fn unmap_old(&mut self, machine: &impl Machine, space: &mut Space) {
        self.pools.edit_each(|pool| pool.unmap_old(machine, space));
    }

    /// Unmaps the lent stacks that have come back.
    pub(crate) fn unmap_returned(&mut self, machine: &impl Machine, space: &mut Space) {
        if !self.lent.iter().any(|stack| stack.shared.is_used()) {
            return;
        }
        self.lent.move_to(&mut self.unmapped, |stack| {
            let is_back = stack.shared.claim(machine);
            if let Some(mapping) = is_back.then(|| stack.mapping.take()).flatten() {
                space.unmap(machine, mapping);
            }
            is_back
        });
    }

    /// Settles the space, after which the pages of unmapped stacks can go.
    pub(crate) fn free_unmapped(&mut self, machine: &impl Machine, space: &mut Space) {
        space.settle(machine);
        self.unmapped.move_to(&mut self.spare, |stack| {
            stack.free_pages(machine);
            true
        });
    }

    pub(crate) fn lent(&self) -> usize {
        self.lent.iter().count()
    }
}
