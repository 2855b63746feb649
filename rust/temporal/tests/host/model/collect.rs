// SPDX-License-Identifier: GPL-2.0

//! What the collector does: rotations and scans.

use super::{Block, Model, State};
use crate::machine::{hardware, has_flaw, Flaw, Others, CPUS};
use ironheap_base::{Address, Name, PAGE_SIZE};
use ironheap_temporal::{Alias, Alone, Dead, Method};
use std::collections::BTreeSet;

/// How much space a sweep has for records of blocked aliases.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RecordSpace {
    Unchanged,
    Words(usize),
    Wanted,
}

struct Batch<'a> {
    model: &'a Model,
    blocks: Vec<Block>,
}

// SAFETY: The ledger has each live alias once, and these have left its quarantine.
unsafe impl Dead for Batch<'_> {
    fn for_each(&self, mut visit: impl FnMut(Address, u8, Name)) {
        for (index, block) in self.blocks.iter().enumerate() {
            visit(block.address, block.frames.order, block.name);
            if index == 0 {
                self.model.run_beside_collector();
            }
        }
    }

    unsafe fn release(self) -> usize {
        let model = self.model;
        assert!(model.blocks_in(State::Taken).is_empty(), "under a reader");
        model.change_state(State::JustReleased, State::Released);
        model.change_state(State::Closing, State::JustReleased);
        (self.blocks.iter()).for_each(|block| model.give_back(block.frames));
        model.run_beside_collector();
        (self.blocks.iter())
            .map(|block| PAGE_SIZE << block.frames.order)
            .sum()
    }
}

impl Model {
    pub fn rotate(&self) {
        self.check_promise();
        self.change_state(State::Quarantined, State::Taken);
        self.collector.borrow_mut().rotate(Batch {
            model: self,
            blocks: self.blocks_in(State::Taken),
        });
        self.check_promise();
    }

    /// Stops the machine and scans. Returns the number of blocked pages.
    pub fn scan(&self, size: RecordSpace) -> usize {
        self.finish_late_mappers();
        self.check_promise();
        let mut collector = self.collector.borrow_mut();
        let words = match size {
            RecordSpace::Unchanged => None,
            RecordSpace::Words(words) => Some(words),
            RecordSpace::Wanted => collector.wanted_records(),
        };
        collector.reserve_records(words.unwrap_or(0), ());
        let (stale, pointers) = (self.stale_blocks(), self.pointers());
        // SAFETY: No mapper is under way, and none starts before the flush.
        let mut alone = unsafe { Alone::new() };
        (pointers.iter()).for_each(|&pointer| self.windows.note_pointer(pointer, alone.stopped()));
        let swept = collector.sweep(&mut alone);
        // A CPU may speculate through the tables that were pruned.
        self.check_promise();
        if !has_flaw(Flaw::NoFlushAfterSweep) {
            (0..CPUS).for_each(|cpu| hardware(|hardware| hardware.flush(cpu)));
        }
        let blocked_pages = swept.blocked_pages;
        // SAFETY: Each CPU has flushed, or else the hardware refuses.
        unsafe { swept.pruned.free() };

        let is_pointed_at = |block: &Block| pointers.range(block.addresses()).next().is_some();
        let (blocked, cleaned): (Vec<_>, _) = stale.into_iter().partition(is_pointed_at);
        let pages = blocked.iter().map(|block| block.frames.range().len());
        assert_eq!(blocked_pages, pages.sum());
        self.note_cleaned(&cleaned);
        self.audit_aliases();
        self.audit_tables(&blocked, size == RecordSpace::Wanted);
        self.check_promise();
        blocked_pages
    }

    fn blocks_in(&self, state: State) -> Vec<Block> {
        let mut blocks = self.ledger.borrow().blocks.clone();
        blocks.retain(|block| block.state == state);
        blocks
    }

    /// Those that a scan may clean: all that were released, but for the ones that are locked.
    fn stale_blocks(&self) -> Vec<Block> {
        let mut stale = self.blocks_in(State::JustReleased);
        if self.config.method != Method::Unmap {
            stale.retain(|block| !is_mapped(block));
        }
        stale.extend(self.blocks_in(State::Released));
        assert!(!stale.iter().any(is_mapped), "an alias was left mapped");
        stale
    }

    /// The words in scanned memory that point into a window.
    fn pointers(&self) -> BTreeSet<Address> {
        let ledger = self.ledger.borrow();
        let missed = usize::from(has_flaw(Flaw::ScanMissesAPointer));
        let dangling = ledger.blocks.iter().filter_map(|block| block.pointer);
        let live = self.blocks_in(State::Live).into_iter();
        (dangling.skip(missed))
            .chain(live.map(|block| block.address))
            .chain(ledger.forged.iter().copied())
            .collect()
    }

    fn note_cleaned(&self, cleaned: &[Block]) {
        (cleaned.iter()).for_each(|block| self.expect_alias(block, Alias::Clean));
        let cleaned = BTreeSet::from_iter(cleaned.iter().map(|block| block.address));
        self.ledger.borrow_mut().blocks.retain_mut(|block| {
            if cleaned.contains(&block.address) {
                block.state = State::Cleaned;
            }
            block.state != State::Cleaned || block.pointer.is_some()
        });
    }

    fn audit_aliases(&self) {
        for block in &self.ledger.borrow().blocks {
            match block.state {
                State::Cleaned => (),
                State::Live | State::Quarantined => self.expect_alias(block, Alias::Live),
                _ => {
                    let nameless = self.windows.alias(block.address) == Some(Alias::Closed(None));
                    // Only the test of a full table of origins has names of its own.
                    let is_excused = nameless && !block.name.to_string().starts_with("cache-");
                    self.expect_alias(block, Alias::Closed((!is_excused).then_some(block.name)));
                }
            }
        }
    }

    /// Mapped blocks keep their tables. `blocked` ones may too, unless the sweep `has_space`.
    fn audit_tables(&self, blocked: &[Block], has_space: bool) {
        let mut needed = self.ledger.borrow().blocks.clone();
        needed.retain(|block| block.state != State::Cleaned && is_mapped(block));
        let least = tables_for(&needed);
        needed.extend(blocked.iter().filter(|_| !has_space));
        let held = hardware(|hardware| hardware.tables_held());
        let allowed = least..=tables_for(&needed);
        assert!(allowed.contains(&held), "{held} tables, not {allowed:?}");
        assert_eq!(self.windows.table_bytes(), held * PAGE_SIZE);
    }
}

fn is_mapped(block: &Block) -> bool {
    hardware(|hardware| hardware.mapped_frame(block.address)).is_some()
}

fn tables_for(blocks: &[Block]) -> usize {
    let ends = blocks.iter().flat_map(Block::ends);
    let tables = ends.flat_map(|(address, _)| [21, 30].map(|shift| (shift, address.0 >> shift)));
    BTreeSet::from_iter(tables).len()
}
