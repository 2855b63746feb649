// SPDX-License-Identifier: GPL-2.0
//! One CPU's TLBs, with the address-space tags (PCIDs) that the emulated CPU lacks.
//!
//! An entry's key includes an epoch, so a flush only starts a new epoch. It includes the frame
//! and the rights too, so a page that has changed misses, although the model never learns what
//! `invlpg` names.

use crate::linux::Space;
use crate::paging::{Mapping, PAGE_SHIFT};
use crate::sets::Sets;
use crate::weights::Sizes;

/// Linux's `TLB_NR_DYN_ASIDS`.
const TAGS: usize = 6;
/// A 1 GiB page takes entries of 2 MiB.
const LARGEST_SHIFT: u32 = 21;
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
/// More than the bits that choose a set.
const INDEX_BITS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lookup {
    FirstLevel,
    SecondLevel,
    Walk,
}

#[derive(Default)]
struct Tag {
    /// As it was when the CPU last left it.
    space: Space,
    epoch: u64,
}

pub struct Tlb {
    data: Sets,
    code: Sets,
    second: Sets,
    tags: [Tag; TAGS],
    current: usize,
    /// The epoch of a tag that stands in for the current one.
    fresh: Option<u64>,
    next_victim: usize,
    global_epoch: u64,
    epochs: u64,
    /// Whether user mode has tags of its own, as under page-table isolation.
    pub is_isolated: bool,
}

impl Tlb {
    pub fn new(sizes: &Sizes) -> Self {
        Self {
            data: Sets::new(sizes.l1_tlb_entries),
            code: Sets::new(sizes.l1_tlb_entries),
            second: Sets::new(sizes.l2_tlb_entries),
            tags: Default::default(),
            current: 0,
            fresh: None,
            next_victim: 0,
            global_epoch: 0,
            epochs: 0,
            is_isolated: false,
        }
    }

    #[inline]
    pub fn look_up(
        &mut self,
        address: u64,
        page: &Mapping,
        is_code: bool,
        in_user: bool,
    ) -> Lookup {
        let shift = page.shift.min(LARGEST_SHIFT);
        let epoch = self.fresh.unwrap_or(self.tags[self.current].epoch);
        let tag = match page.is_global {
            true => self.global_epoch << 1,
            false => epoch << 1 | u64::from(self.is_isolated && in_user),
        };
        let (number, frame) = (address >> shift, page.frame >> (shift - PAGE_SHIFT));
        let mixed = [number, frame ^ page.rights.rotate_right(8)]
            .into_iter()
            .fold(tag, |sum, part| {
                (sum.wrapping_mul(MIXER).rotate_left(32) ^ part).wrapping_mul(MIXER)
            });
        let key = (mixed >> INDEX_BITS << INDEX_BITS) | (number % (1 << INDEX_BITS));
        let first = if is_code {
            &mut self.code
        } else {
            &mut self.data
        };
        if first.touch(key, false).is_some() {
            Lookup::FirstLevel
        } else if self.second.touch(key, false).is_some() {
            Lookup::SecondLevel
        } else {
            Lookup::Walk
        }
    }

    pub fn leave(&mut self, space: Space) {
        self.tags[self.current].space = space;
    }

    /// The entries of a space stay, unless it was flushed while the CPU was away.
    pub fn switch_to(&mut self, space: Space) {
        let own = self.tags.iter().position(|tag| tag.space.id == space.id);
        self.current = own.unwrap_or(self.next_victim);
        if own.is_none() {
            self.next_victim = (self.next_victim + 1) % TAGS;
        }
        if std::mem::replace(&mut self.tags[self.current].space, space) != space {
            self.flush_space();
        }
    }

    /// Changes to a tag that has no entries, or back to the address space's own.
    pub fn use_fresh_tag(&mut self, is_wanted: bool) {
        self.epochs += 1;
        self.fresh = is_wanted.then_some(self.epochs);
    }

    pub fn flush_space(&mut self) {
        self.epochs += 1;
        self.tags[self.current].epoch = self.epochs;
    }

    pub fn flush_all(&mut self) {
        let tags = self.tags.iter_mut().map(|tag| &mut tag.epoch);
        for epoch in tags.chain([&mut self.global_epoch]) {
            self.epochs += 1;
            *epoch = self.epochs;
        }
    }
}
