// SPDX-License-Identifier: GPL-2.0

//! Every module that runs from an alias, and what is due when.

use crate::chain::{Chain, Record};
use crate::code::{Code, ModuleId};
use crate::generation::Alias;
use crate::machine::{Machine, OutOfMemory};
use crate::plan::RunFlags;
use crate::pools::Pools;
use crate::region::{Layout, Region};
use core::ptr;
use ironheap_base::{Cell, WritesAnywhere};

/// Callers do not say when they leave, which would cost every call. So the mover polls their
/// counters again after as long as the youngest pinned generation has waited, within these bounds.
/// One that has waited for the upper bound is *old*, and is not polled in between.
const MIN_POLL_NS: u64 = 1_000_000;
const MAX_POLL_NS: u64 = 100_000_000;

/// What debugfs shows of one module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The module.
    pub module_id: ModuleId,
    /// How it runs.
    pub flags: RunFlags,
    /// Since it was added.
    pub moves: u64,
    /// Its replaced generations that are still mapped.
    pub pinned: usize,
}

/// The totals that sysfs shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Of any module.
    pub moves: u64,
    /// Moves of a module, or of the stacks, that had no memory.
    pub failed_moves: u64,
    /// Replaced generations that are still mapped.
    pub pinned: usize,
    /// How long ago the oldest of them was replaced.
    pub oldest_pinned_ns: u64,
    /// Pages that hold page tables.
    pub table_pages: usize,
    /// Stacks that have lost their slot, and that a task still has.
    pub lent_stacks: usize,
}

struct Module<S: 'static> {
    code: Code,
    /// The address of its [`Generation`](crate::generation::Generation).
    current: &'static Cell<usize, S>,
    /// It has one for as long as it is on the mover's list.
    generation: Option<Record<Alias<S>, S>>,
    moves: u64,
}

type Aliases<S> = Chain<Alias<S>, S>;

impl<S: WritesAnywhere> Module<S> {
    /// Gives it a new generation, and returns the one that it had.
    fn renew(
        &mut self,
        machine: &impl Machine<Store = S>,
        region: &mut Region,
        spare: &mut Aliases<S>,
    ) -> Result<Option<Record<Alias<S>, S>>, OutOfMemory> {
        let mut next = spare.pop().map_or_else(|| Alias::new(machine), Ok)?;
        if let Err(error) = next.edit(|it| it.publish(machine, region, &self.code, self.current)) {
            spare.push(next);
            return Err(error);
        }
        Ok(self.generation.replace(next))
    }
}

/// Owns the region, and everything that is mapped in it.
pub struct Mover<M: Machine> {
    machine: M,
    region: Region,
    stacks: Option<Pools<M::Store>>,
    modules: Chain<Module<M::Store>, M::Store>,
    spare_modules: Chain<Module<M::Store>, M::Store>,
    /// Each was replaced before the last fence.
    young: Aliases<M::Store>,
    /// There can be one for each task, so they must not cost every move.
    old: Aliases<M::Store>,
    old_polled_at: u64,
    spare: Aliases<M::Store>,
    /// When the last move ended.
    moved_at: u64,
    moves: u64,
    failed_moves: u64,
}

impl<M: Machine> Mover<M> {
    /// If it `switches_stacks`, it keeps each CPU's pool filled while any module moves.
    pub fn new(machine: M, layout: Layout, switches_stacks: bool) -> Self {
        Self {
            machine,
            region: Region::new(layout),
            stacks: switches_stacks.then(Pools::new),
            modules: Chain::new(),
            spare_modules: Chain::new(),
            young: Chain::new(),
            old: Chain::new(),
            old_polled_at: 0,
            spare: Chain::new(),
            moved_at: 0,
            moves: 0,
            failed_moves: 0,
        }
    }

    /// Gives `code` its first generation, after which its wrappers can be called.
    pub fn add(&mut self, code: Code) -> Result<(), OutOfMemory> {
        let machine = &self.machine;
        let new_module = || {
            let module = Module {
                code,
                current: machine.new_record(Cell::new(0))?.share(),
                generation: None,
                moves: 0,
            };
            Record::new(machine, module)
        };
        let mut record = self.spare_modules.pop().map_or_else(new_module, Ok)?;
        let first = record.edit(|module| {
            (module.code, module.moves) = (code, 0);
            module.renew(machine, &mut self.region, &mut self.spare)
        });
        if let Err(error) = first {
            self.spare_modules.push(record);
            return Err(error);
        }
        machine.write_constant(code.current, ptr::from_ref(record.current) as usize);
        self.modules.push(record);
        if code.flags.has(RunFlags::MOVES) {
            self.renew_stacks();
            self.poll();
        }
        Ok(())
    }

    /// Unmaps every alias of a module whose pages are about to be freed. It does not wait for
    /// callers: a task that oopsed in the module never leaves.
    pub fn remove(&mut self, module_id: ModuleId) {
        let (machine, region, young) = (&self.machine, &mut self.region, &mut self.young);
        self.modules.move_to(&mut self.spare_modules, |module| {
            let is_removed = module.code.module_id == module_id;
            if let Some(last) = is_removed.then(|| module.generation.take()).flatten() {
                young.push(last);
            }
            is_removed
        });
        let mut has_unmapped = false;
        let mut unmap_if_owned = |alias: &mut Alias<_>| {
            let is_owned = alias.module_id == Some(module_id);
            if is_owned {
                alias.unmap(machine, region);
                has_unmapped = true;
            }
            is_owned
        };
        // The records stay until they have no callers, as one may yet return to its wrapper.
        self.old.edit_each(|alias| _ = unmap_if_owned(alias));
        young.move_to(&mut self.old, unmap_if_owned);
        // The flush is the fence that must precede a count.
        if has_unmapped {
            self.region.flush_regardless(&self.machine);
        }
        self.poll_old();
        self.region.flush(&self.machine);
    }

    /// Does what is due, and returns the nanoseconds until more is, if ever. A move is due
    /// `period_ns` after the last one ended, so that a slow machine still does other work.
    pub fn work(&mut self, period_ns: Option<u64>) -> Option<u64> {
        let moves = |module: &Module<_>| module.code.flags.has(RunFlags::MOVES);
        let period = period_ns.filter(|_| self.modules.iter().any(moves));
        if period.is_some_and(|period| self.machine.now() - self.moved_at >= period) {
            self.move_all();
        } else {
            self.poll();
        }
        let now = self.machine.now();
        let next_move = period.map(|period| period.saturating_sub(now - self.moved_at));
        let youngest = self.young.iter().map(|alias| now - alias.replaced_at).min();
        let next_poll = youngest.map(|age| age.clamp(MIN_POLL_NS, MAX_POLL_NS));
        let next_of_old = (self.old.iter().any(|alias| alias.module_id.is_some()))
            .then(|| MAX_POLL_NS.saturating_sub(now - self.old_polled_at));
        [next_move, next_poll, next_of_old]
            .into_iter()
            .flatten()
            .min()
    }

    /// Moves every module that moves, and the stacks. What has no memory stays where it is.
    pub fn move_all(&mut self) {
        let now = self.machine.now();
        self.modules.edit_each(|module| {
            if !module.code.flags.has(RunFlags::MOVES) {
                return;
            }
            let Ok(Some(mut old)) = module.renew(&self.machine, &mut self.region, &mut self.spare)
            else {
                self.failed_moves += 1;
                return;
            };
            old.edit(|old| old.replaced_at = now);
            self.young.push(old);
            module.moves += 1;
            self.moves += 1;
        });
        self.renew_stacks();
        self.machine.fence_everywhere();
        self.poll();
        self.moved_at = self.machine.now();
    }

    fn renew_stacks(&mut self) {
        if let Some(stacks) = &mut self.stacks {
            self.failed_moves += u64::from(stacks.renew(&self.machine, &mut self.region).is_err());
            stacks.unmap_old(&self.machine, &mut self.region);
        }
    }

    /// Unmaps what nobody uses any more, with one flush for all of it.
    fn poll(&mut self) {
        let now = self.machine.now();
        if now - self.old_polled_at >= MAX_POLL_NS {
            self.poll_old();
        }
        let (machine, region) = (&self.machine, &mut self.region);
        (self.young).move_to(&mut self.spare, |it| it.unmap_if_empty(machine, region));
        (self.young).move_to(&mut self.old, |it| now - it.replaced_at >= MAX_POLL_NS);
        if let Some(stacks) = &mut self.stacks {
            stacks.unmap_returned(machine, region);
            stacks.free_unmapped(machine, region);
        }
        region.flush(machine);
    }

    fn poll_old(&mut self) {
        let (machine, region) = (&self.machine, &mut self.region);
        (self.old).move_to(&mut self.spare, |it| it.unmap_if_empty(machine, region));
        self.old_polled_at = machine.now();
    }

    fn pinned(&self) -> impl Iterator<Item = &Alias<M::Store>> {
        let replaced = self.young.iter().chain(self.old.iter());
        replaced.filter(|alias| alias.module_id.is_some())
    }

    /// One for each module.
    pub fn statuses(&self) -> impl Iterator<Item = Status> + '_ {
        self.modules.iter().map(|module| {
            let module_id = module.code.module_id;
            Status {
                module_id,
                flags: module.code.flags,
                moves: module.moves,
                pinned: self
                    .pinned()
                    .filter(|it| it.module_id == Some(module_id))
                    .count(),
            }
        })
    }

    /// The totals.
    pub fn statistics(&self) -> Statistics {
        let oldest = self.pinned().map(|alias| alias.replaced_at).min();
        Statistics {
            moves: self.moves,
            failed_moves: self.failed_moves,
            pinned: self.pinned().count(),
            oldest_pinned_ns: oldest.map_or(0, |since| self.machine.now() - since),
            table_pages: self.region.tables,
            lent_stacks: self.stacks.as_ref().map_or(0, Pools::lent),
        }
    }
}
