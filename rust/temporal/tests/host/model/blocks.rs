// SPDX-License-Identifier: GPL-2.0

//! What tasks do: map blocks, free them, and keep or drop pointers.

use super::{Block, Frames, Model, State};
use crate::machine::{hardware, LateMapper};
use ironheap_base::{Address, Frame, Name};
use ironheap_temporal::{Alias, NoAlias, UnusedAlias};

impl Frames {
    fn name(self) -> Name {
        Name::new(format!("cache-{}", self.first % 7).as_bytes())
    }
}

impl Model {
    /// Maps the `2^order` frames from `first`, which are free.
    pub fn map(&self, first: usize, order: u8) -> Result<Address, NoAlias> {
        self.map_named(first, order, Frames { first, order }.name())
    }

    pub fn map_named(&self, first: usize, order: u8, name: Name) -> Result<Address, NoAlias> {
        let frames = Frames { first, order };
        let mapped = self.windows.map(self.take(frames), ());
        self.admit(frames, name, mapped);
        mapped
    }

    /// Starts to map such frames on a CPU that stalls after `points_to_pass`.
    pub fn map_late(&self, first: usize, order: u8, points_to_pass: usize) {
        let frames = Frames { first, order };
        let mapper = LateMapper::start(self.windows, self.take(frames), points_to_pass);
        self.late.borrow_mut().push((mapper, frames));
    }

    pub fn finish_late_mappers(&self) {
        for (mapper, frames) in self.late.take() {
            self.finish_late_mapper(mapper, frames);
        }
    }

    pub(super) fn finish_late_mapper(&self, mapper: LateMapper, frames: Frames) {
        self.admit(frames, frames.name(), mapper.finish());
    }

    /// Takes back the alias of a block that was never handed out, though every CPU has cached it.
    pub fn unmap_unused(&self, address: Address) {
        self.check_promise();
        let index = self.index_of_live(address);
        let block = self.ledger.borrow_mut().blocks.remove(index);
        // SAFETY: `map` gave it, and the ledger had the only copy.
        let unused = unsafe { UnusedAlias::new(address, block.frames.order) };
        self.windows.unmap_unused(unused);
        self.expect_alias(&block, Alias::Clean);
        self.give_back(block.frames);
    }

    /// Puts a block in the quarantine, and keeps a pointer `offset` bytes into it.
    pub fn free(&self, address: Address, offset: Option<usize>) {
        let index = self.index_of_live(address);
        let block = &mut self.ledger.borrow_mut().blocks[index];
        let bytes = block.addresses().end.offset_from(address);
        block.state = State::Quarantined;
        block.pointer = offset.map(|offset| address.plus(offset % bytes));
    }

    /// Drops the pointer into the dead block at `address`.
    pub fn forget(&self, address: Address) {
        let blocks = &mut self.ledger.borrow_mut().blocks;
        let found = blocks.iter_mut().filter(|block| block.address == address);
        found.for_each(|block| block.pointer = None);
    }

    pub fn forge(&self, word: Address) {
        self.ledger.borrow_mut().forged.push(word);
    }

    pub fn forget_all(&self) {
        let mut ledger = self.ledger.borrow_mut();
        ledger.forged.clear();
        (ledger.blocks.iter_mut()).for_each(|block| block.pointer = None);
    }

    pub(super) fn are_free(&self, frames: Frames) -> bool {
        !(self.ledger.borrow().held.iter()).any(|held| held.overlaps(frames))
    }

    pub(super) fn give_back(&self, frames: Frames) {
        self.ledger.borrow_mut().held.retain(|&held| held != frames);
    }

    pub(super) fn expect_alias(&self, block: &Block, expected: Alias) {
        for (address, _) in block.ends() {
            assert_eq!(self.windows.alias(address), Some(expected), "{block:x?}");
        }
    }

    fn take(&self, frames: Frames) -> ironheap_temporal::Frames {
        assert!(frames.first % (1 << frames.order) == 0 && self.are_free(frames));
        self.ledger.borrow_mut().held.push(frames);
        // SAFETY: They are aligned, and were free.
        unsafe { ironheap_temporal::Frames::new(Frame(frames.first), frames.order) }
    }

    fn index_of_live(&self, address: Address) -> usize {
        let is_it = |block: &Block| block.address == address && block.state == State::Live;
        self.ledger.borrow().blocks.iter().position(is_it).unwrap()
    }

    /// The windows in which `frames` have a clean alias.
    fn clean_windows(&self, frames: Frames) -> Vec<usize> {
        let mut windows = Vec::from_iter(self.half(frames.order));
        for block in &self.ledger.borrow().blocks {
            if block.state != State::Cleaned && block.frames.overlaps(frames) {
                windows.retain(|&window| self.address(window, block.frames.first) != block.address);
            }
        }
        windows
    }

    /// Judges what [`ironheap_temporal::Windows::map`] has given.
    fn admit(&self, frames: Frames, name: Name, mapped: Result<Address, NoAlias>) {
        let clean = self.clean_windows(frames);
        let Ok(address) = mapped else {
            if mapped == Err(NoAlias::AllUsed) {
                assert_eq!(clean, [], "{frames:x?} have a clean alias");
            } else {
                assert_eq!(hardware(|hardware| hardware.tables_left), 0);
            }
            return self.give_back(frames);
        };
        let is_there = |&&window: &&usize| self.address(window, frames.first) == address;
        let window = clean.iter().find(is_there).expect("a used alias was given");
        let preferred = self.half(frames.order).start;
        assert!(
            *window == preferred || clean[0] != preferred,
            "the preferred window was passed over"
        );
        let block = Block {
            address,
            frames,
            name,
            state: State::Live,
            pointer: None,
        };
        self.expect_alias(&block, Alias::Live);
        self.ledger.borrow_mut().blocks.push(block);
    }
}
