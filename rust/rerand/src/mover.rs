// SPDX-License-Identifier: GPL-2.0

//! Every module that runs from an alias, and what is due when.

use crate::chain::{new_record, Chain, Record};
use crate::generation::Alias;
use crate::plan::Facts;
use crate::space::Space;
use crate::stacks::Stacks;
use crate::{Layout, Machine, OutOfMemory};
use core::sync::atomic::AtomicUsize;
use ironheap_base::Address;

/// Callers do not say when they leave, which would cost every call. So the mover looks again after
/// as long as the youngest pinned generation has waited, within these bounds.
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
    /// Where its wrappers find the current generation. It is not used after [`Mover::remove`].
    pub current: &'static AtomicUsize,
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

struct Module {
    code: Code,
    /// It has one for as long as it is on the mover's list.
    generation: Option<Record<Alias>>,
    moves: u64,
}

/// Owns the region, and everything that is mapped in it.
pub struct Mover<M> {
    machine: M,
    space: Space,
    stacks: Option<Stacks>,
    modules: Chain<Module>,
    spare_modules: Chain<Module>,
    /// Each was replaced before the last fence.
    replaced: Chain<Alias>,
    spare: Chain<Alias>,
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
            replaced: Chain::new(),
            spare: Chain::new(),
            moved_at: 0,
            moves: 0,
            failed_moves: 0,
        }
    }

    /// Gives `code` its first generation, after which its wrappers can be called.
    pub fn add(&mut self, code: Code) -> Result<(), OutOfMemory> {
        let module = || Module {
            code,
            generation: None,
            moves: 0,
        };
        let record = self.spare_modules.pop();
        let record = record.map_or_else(|| new_record(&self.machine, module()), Ok)?;
        record.value = module();
        let first = next_generation(&self.machine, &mut self.space, &mut self.spare, &code);
        record.value.generation = first.ok();
        if record.value.generation.is_none() {
            self.spare_modules.push(record);
            return Err(OutOfMemory);
        }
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
        let (replaced, now) = (&mut self.replaced, self.machine.now());
        self.modules.move_to(&mut self.spare_modules, |module| {
            let goes = module.code.owner == owner;
            if let Some(last) = goes.then(|| module.generation.take()).flatten() {
                last.value.replaced_at = now;
                replaced.push(last);
            }
            goes
        });
        // The records stay until they have no callers, as one may yet return to its wrapper.
        for alias in self.replaced.iter_mut() {
            if alias.owner == Some(owner) {
                alias.unmap(&self.machine, &mut self.space);
            }
        }
        self.space.settle(&self.machine);
    }

    /// Does what is due, and returns the nanoseconds until more is, if ever. A move is due
    /// `period_ns` after the last one ended, so that a slow machine still does other work.
    pub fn work(&mut self, period_ns: Option<u64>) -> Option<u64> {
        let moves = |module: &Module| module.code.facts.has(Facts::MOVES);
        let period = period_ns.filter(|_| self.modules.iter().any(moves));
        if period.is_some_and(|period| self.machine.now() - self.moved_at >= period) {
            self.move_all();
        } else {
            self.sweep();
        }
        let now = self.machine.now();
        let next_move = period.map(|period| period.saturating_sub(now - self.moved_at));
        let youngest = self.pinned().map(|alias| now - alias.replaced_at).min();
        let next_sweep = youngest.map(|age| age.clamp(SOONEST_SWEEP_NS, LATEST_SWEEP_NS));
        next_move.into_iter().chain(next_sweep).min()
    }

    /// Moves every module that moves, and the stacks. What has no memory stays where it is.
    pub fn move_all(&mut self) {
        let now = self.machine.now();
        for module in self.modules.iter_mut() {
            if !module.code.facts.has(Facts::MOVES) {
                continue;
            }
            let (space, spare) = (&mut self.space, &mut self.spare);
            let Ok(next) = next_generation(&self.machine, space, spare, &module.code) else {
                self.failed_moves += 1;
                continue;
            };
            if let Some(old) = module.generation.replace(next) {
                old.value.replaced_at = now;
                self.replaced.push(old);
            }
            module.moves += 1;
            self.moves += 1;
        }
        self.renew_stacks();
        self.machine.fence_everywhere();
        self.sweep();
        self.moved_at = self.machine.now();
    }

    fn renew_stacks(&mut self) {
        if let Some(stacks) = &mut self.stacks {
            self.failed_moves += u64::from(stacks.renew(&self.machine, &mut self.space).is_err());
        }
    }

    /// Unmaps what nobody uses any more, with one flush for all of it.
    fn sweep(&mut self) {
        let (machine, space) = (&self.machine, &mut self.space);
        self.replaced.move_to(&mut self.spare, |alias| {
            let is_empty = !alias.has_callers(machine);
            if is_empty {
                alias.unmap(machine, space);
            }
            is_empty
        });
        if let Some(stacks) = &mut self.stacks {
            stacks.unmap_old(machine, space);
            stacks.free_unmapped(machine, space);
        }
        space.settle(machine);
    }

    fn pinned(&self) -> impl Iterator<Item = &Alias> {
        self.replaced.iter().filter(|alias| alias.owner.is_some())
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

fn next_generation(
    machine: &impl Machine,
    space: &mut Space,
    spare: &mut Chain<Alias>,
    code: &Code,
) -> Result<Record<Alias>, OutOfMemory> {
    let record = spare.pop().map_or_else(|| Alias::new(machine), Ok)?;
    if let Err(error) = record.value.publish(machine, space, code) {
        spare.push(record);
        return Err(error);
    }
    Ok(record)
}
