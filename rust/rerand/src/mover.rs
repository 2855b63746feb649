// SPDX-License-Identifier: GPL-2.0

//! Every module that runs from an alias, and what is due when.

use crate::chain::{Chain, Record};
use crate::generation::Alias;
use crate::plan::Facts;
use crate::space::Space;
use crate::stacks::Stacks;
use crate::{Layout, Machine, OutOfMemory};
use core::ptr;
use ironheap_base::{Address, Cell, Store};

/// Callers do not say when they leave, which would cost every call. So the mover looks again after
/// as long as the youngest pinned generation has waited, within these bounds. One that has
/// waited for the latter is no longer looked at in between.
const SOONEST_SWEEP_NS: u64 = 1_000_000;
const LATEST_SWEEP_NS: u64 = 100_000_000;

/// Tells one module from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner(pub usize);

/// The code of a module that has been edited to run from anywhere.
#[derive(Clone, Copy)]
pub struct Code {
    /// The module.
    pub owner: Owner,
    /// Where it was loaded.
    pub home: Address,
    /// Its size.
    pub pages: usize,
    /// The constant that leads its wrappers to the current generation.
    pub current: Address,
    /// What the edits were made for.
    pub facts: Facts,
}

/// How one module is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The module.
    pub owner: Owner,
    /// How it runs.
    pub facts: Facts,
    /// Since it was added.
    pub moves: u64,
    /// Its replaced generations that are still mapped.
    pub pinned: usize,
}

/// How all are doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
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
    /// The address of its [`Generation`](crate::Generation).
    current: &'static Cell<usize, S>,
    /// It has one for as long as it is on the mover's list.
    generation: Option<Record<Alias<S>, S>>,
    moves: u64,
}

type Aliases<S> = Chain<Alias<S>, S>;

impl<S: Store> Module<S> {
    /// Gives it a new generation, and returns the one that it had.
    fn renew(
        &mut self,
        machine: &impl Machine<Store = S>,
        space: &mut Space,
        spare: &mut Aliases<S>,
    ) -> Result<Option<Record<Alias<S>, S>>, OutOfMemory> {
        let mut next = spare.pop().map_or_else(|| Alias::new(machine), Ok)?;
        if let Err(error) = next.edit(|it| it.publish(machine, space, &self.code, self.current)) {
            spare.push(next);
            return Err(error);
        }
        Ok(self.generation.replace(next))
    }
}

/// Owns the region, and everything that is mapped in it.
pub struct Mover<M: Machine> {
    machine: M,
    space: Space,
    stacks: Option<Stacks<M::Store>>,
    modules: Chain<Module<M::Store>, M::Store>,
    spare_modules: Chain<Module<M::Store>, M::Store>,
    /// Each was replaced before the last fence.
    young: Aliases<M::Store>,
    /// There can be one for each task, so they must not cost every move.
    old: Aliases<M::Store>,
    old_swept_at: u64,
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
            space: Space::new(layout),
            stacks: switches_stacks.then(Stacks::new),
            modules: Chain::new(),
            spare_modules: Chain::new(),
            young: Chain::new(),
            old: Chain::new(),
            old_swept_at: 0,
            spare: Chain::new(),
            moved_at: 0,
            moves: 0,
            failed_moves: 0,
        }
    }

    /// Gives `code` its first generation, after which its wrappers can be called.
    pub fn add(&mut self, code: Code) -> Result<(), OutOfMemory> {
        let machine = &self.machine;
        let new_record = || {
            let module = Module {
                code,
                current: machine.keep(Cell::new(0))?.share(),
                generation: None,
                moves: 0,
            };
            Record::new(machine, module)
        };
        let mut record = self.spare_modules.pop().map_or_else(new_record, Ok)?;
        let first = record.edit(|module| {
            (module.code, module.moves) = (code, 0);
            module.renew(machine, &mut self.space, &mut self.spare)
        });
        if let Err(error) = first {
            self.spare_modules.push(record);
            return Err(error);
        }
        machine.write_constant(code.current, ptr::from_ref(record.current) as usize);
        self.modules.push(record);
        if code.facts.has(Facts::MOVES) {
            self.renew_stacks();
            self.sweep();
        }
        Ok(())
    }

    /// Unmaps every alias of a module whose pages are about to be freed. It does not wait for
    /// callers: a task that oopsed in the module never leaves.
    pub fn remove(&mut self, owner: Owner) {
        let (machine, space, young) = (&self.machine, &mut self.space, &mut self.young);
        self.modules.move_to(&mut self.spare_modules, |module| {
            let goes = module.code.owner == owner;
            if let Some(last) = goes.then(|| module.generation.take()).flatten() {
                young.push(last);
            }
            goes
        });
        let mut unmap_if_owned = |alias: &mut Alias<_>| {
            let is_owned = alias.owner == Some(owner);
            if is_owned {
                alias.unmap(machine, space);
            }
            is_owned
        };
        // The records stay until they have no callers, as one may yet return to its wrapper.
        self.old.edit_each(|alias| _ = unmap_if_owned(alias));
        young.move_to(&mut self.old, unmap_if_owned);
        // The flush is the fence that must precede a count.
        self.space.settle(&self.machine);
        self.sweep_old();
        self.space.settle(&self.machine);
    }

    /// Does what is due, and returns the nanoseconds until more is, if ever. A move is due
    /// `period_ns` after the last one ended, so that a slow machine still does other work.
    pub fn work(&mut self, period_ns: Option<u64>) -> Option<u64> {
        let moves = |module: &Module<_>| module.code.facts.has(Facts::MOVES);
        let period = period_ns.filter(|_| self.modules.iter().any(moves));
        if period.is_some_and(|period| self.machine.now() - self.moved_at >= period) {
            self.move_all();
        } else {
            self.sweep();
        }
        let now = self.machine.now();
        let next_move = period.map(|period| period.saturating_sub(now - self.moved_at));
        let youngest = self.young.iter().map(|alias| now - alias.replaced_at).min();
        let next_sweep = youngest.map(|age| age.clamp(SOONEST_SWEEP_NS, LATEST_SWEEP_NS));
        let next_of_old = (self.old.iter().any(|alias| alias.owner.is_some()))
            .then(|| LATEST_SWEEP_NS.saturating_sub(now - self.old_swept_at));
        [next_move, next_sweep, next_of_old]
            .into_iter()
            .flatten()
            .min()
    }

    /// Moves every module that moves, and the stacks. What has no memory stays where it is.
    pub fn move_all(&mut self) {
        let now = self.machine.now();
        self.modules.edit_each(|module| {
            if !module.code.facts.has(Facts::MOVES) {
                return;
            }
            let Ok(Some(mut old)) = module.renew(&self.machine, &mut self.space, &mut self.spare)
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
        self.sweep();
        self.moved_at = self.machine.now();
    }

    fn renew_stacks(&mut self) {
        if let Some(stacks) = &mut self.stacks {
            self.failed_moves += u64::from(stacks.renew(&self.machine, &mut self.space).is_err());
            stacks.unmap_old(&self.machine, &mut self.space);
        }
    }

    /// Unmaps what nobody uses any more, with one flush for all of it.
    fn sweep(&mut self) {
        let now = self.machine.now();
        if now - self.old_swept_at >= LATEST_SWEEP_NS {
            self.sweep_old();
        }
        let (machine, space) = (&self.machine, &mut self.space);
        (self.young).move_to(&mut self.spare, |it| it.unmap_if_empty(machine, space));
        (self.young).move_to(&mut self.old, |it| now - it.replaced_at >= LATEST_SWEEP_NS);
        if let Some(stacks) = &mut self.stacks {
            stacks.unmap_returned(machine, space);
            stacks.free_unmapped(machine, space);
        }
        space.settle(machine);
    }

    fn sweep_old(&mut self) {
        let (machine, space) = (&self.machine, &mut self.space);
        (self.old).move_to(&mut self.spare, |it| it.unmap_if_empty(machine, space));
        self.old_swept_at = machine.now();
    }

    fn pinned(&self) -> impl Iterator<Item = &Alias<M::Store>> {
        let replaced = self.young.iter().chain(self.old.iter());
        replaced.filter(|alias| alias.owner.is_some())
    }

    /// One for each module.
    pub fn statuses(&self) -> impl Iterator<Item = Status> + '_ {
        self.modules.iter().map(|module| {
            let owner = module.code.owner;
            Status {
                owner,
                facts: module.code.facts,
                moves: module.moves,
                pinned: self.pinned().filter(|it| it.owner == Some(owner)).count(),
            }
        })
    }

    /// The totals.
    pub fn figures(&self) -> Figures {
        let oldest = self.pinned().map(|alias| alias.replaced_at).min();
        Figures {
            moves: self.moves,
            failed_moves: self.failed_moves,
            pinned: self.pinned().count(),
            oldest_pinned_ns: oldest.map_or(0, |since| self.machine.now() - since),
            table_pages: self.space.tables,
            lent_stacks: self.stacks.as_ref().map_or(0, Stacks::lent),
        }
    }
}
