// SPDX-License-Identifier: GPL-2.0
//! What one CPU remembers, apart from its data caches.

use crate::block::Ending;
use crate::caches::sets_of;
use crate::linux::{Reload, Space};
use crate::paging::{Mapping, PAGE_SHIFT};
use crate::predictor::Predictor;
use crate::sets::Sets;
use crate::symbols::Function;
use crate::tlb::Tlb;
use crate::weights::Sizes;

const WALKS_KEPT: usize = 1024;

#[derive(Clone, Copy, Default)]
struct Walk {
    page: u64,
    flushes: u64,
    mapping: Mapping,
}

pub struct Cpu {
    pub tlb: Tlb,
    pub predictor: Predictor,
    pub code: Sets,
    /// Of the block that is running.
    pub function: Function,
    pub ending: Ending,
    pub fall_through: u64,
    pub space: Space,
    /// Whether `space` is out of date.
    pub is_switching: bool,
    pub instructions: u64,
    /// The value of `instructions` when it sent an interrupt that it has not waited for.
    pub sent_ipi_at: Option<u64>,
    /// The lines of the last fetch and the last access, which cost nothing again.
    pub last_fetch: u64,
    pub last_access: (u64, bool),
    /// These save the model time, and are no part of the machine. Like the emulator's own TLB,
    /// they last until the guest flushes anything.
    walks: Vec<Walk>,
    flushes: u64,
}

impl Cpu {
    pub fn new(sizes: &Sizes) -> Self {
        Self {
            tlb: Tlb::new(sizes),
            predictor: Predictor::new(),
            code: sets_of(sizes.l1_kib),
            function: Function::USER,
            ending: Ending::Halt,
            fall_through: 0,
            space: Space::default(),
            is_switching: true,
            instructions: 0,
            sent_ipi_at: None,
            last_fetch: 0,
            last_access: (0, false),
            walks: vec![Walk::default(); WALKS_KEPT],
            flushes: 1,
        }
    }

    #[inline]
    pub fn mapping(
        &mut self,
        address: u64,
        walk: impl FnOnce(Space) -> Option<Mapping>,
    ) -> Option<Mapping> {
        let (page, flushes) = (address >> PAGE_SHIFT, self.flushes);
        let kept = &mut self.walks[page as usize % WALKS_KEPT];
        if (kept.page, kept.flushes) != (page, flushes) {
            let mapping = walk(self.space)?;
            *kept = Walk {
                page,
                flushes,
                mapping,
            };
        }
        Some(kept.mapping)
    }

    pub fn forget_walks(&mut self) {
        self.flushes += 1;
        (self.last_fetch, self.last_access) = (0, (0, false));
    }

    pub fn reload(&mut self, why: Reload) {
        match why {
            Reload::Isolation => return self.tlb.is_isolated = true,
            Reload::Switch => (self.space, self.is_switching) = (Space::default(), true),
            Reload::OpenGate | Reload::ShutGate => {
                self.space.is_in_gate = why == Reload::OpenGate;
                self.tlb.use_fresh_tag(self.space.is_in_gate);
            }
            Reload::Flush => self.tlb.flush_space(),
        }
        self.forget_walks();
    }

    pub fn enter(&mut self, space: Space) {
        (self.space, self.is_switching) = (space, false);
        self.tlb.switch_to(space);
        self.forget_walks();
    }
}
