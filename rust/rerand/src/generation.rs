// SPDX-License-Identifier: GPL-2.0

//! One alias of a module, and how the mover knows that nobody is in it.
//!
//! A wrapper reads the module's current generation, counts itself as entered, and reads again. If
//! the generation has changed, it counts itself as left and starts over. Only then does it read the
//! base. It needs no fence, as the mover makes every CPU pass one between replacing a generation
//! and adding up its counters: a wrapper has then either been counted, or sees the replacement.

use crate::chain::{new_record, Record};
use crate::space::{Mapping, Space};
use crate::{Code, Counter, Counters, Machine, OutOfMemory, Owner};
use core::sync::atomic::{AtomicUsize, Ordering::Release};
use ironheap_base::{Frame, PAGE_SIZE};

/// What wrappers read.
#[repr(C)]
pub struct Generation {
    /// Where the alias starts.
    pub base: AtomicUsize,
    /// Those of its callers.
    pub counters: Counters,
}

/// The mover's side of a generation.
pub(crate) struct Alias {
    shared: &'static Generation,
    key_page: Frame,
    mapping: Option<Mapping>,
    pub(crate) owner: Option<Owner>,
    pub(crate) replaced_at: u64,
}

/// A kernel address under such a key is not canonical. It faults if it is used as it is, and the
/// unwinder can tell it from a plain one by its top bit.
fn key_from(random: u64) -> u64 {
    random >> 2 | 1 << 63
}

impl Alias {
    pub(crate) fn new(machine: &impl Machine) -> Result<Record<Self>, OutOfMemory> {
        let key_page = machine.new_page()?;
        let record = machine.new_counters().and_then(|counters| {
            let base = AtomicUsize::new(0);
            let alias = Self {
                shared: machine.keep(Generation { base, counters })?,
                key_page,
                mapping: None,
                owner: None,
                replaced_at: 0,
            };
            new_record(machine, alias)
        });
        record.inspect_err(|_| machine.free_page(key_page))
    }

    /// Maps `code` with a new key, and makes this its current generation.
    pub(crate) fn publish(
        &mut self,
        machine: &impl Machine,
        space: &mut Space,
        code: &Code,
    ) -> Result<(), OutOfMemory> {
        let layout = space.layout;
        machine.write_key(self.key_page, key_from(machine.random()));
        let mapping = space.map(machine, code.pages + 1, |index| {
            if index == code.pages {
                return (self.key_page, layout.key_bits);
            }
            let home = code.home.plus(index * PAGE_SIZE);
            (machine.code_frame(home), layout.code_bits)
        })?;
        self.shared.base.store(mapping.start.0, Release);
        self.mapping = Some(mapping);
        self.owner = Some(code.owner);
        (code.current).store(core::ptr::from_ref(self.shared) as usize, Release);
        Ok(())
    }

    /// It may err towards yes, for a wrapper that is about to start over.
    pub(crate) fn has_callers(&self, machine: &impl Machine) -> bool {
        // In this order, whoever is seen to leave is also seen to enter, and so hides nobody.
        let left = machine.sum(self.shared.counters, Counter::Left);
        machine.sum(self.shared.counters, Counter::Entered) != left
    }

    pub(crate) fn unmap(&mut self, machine: &impl Machine, space: &mut Space) {
        self.owner = None;
        if let Some(mapping) = self.mapping.take() {
            space.unmap(machine, mapping);
        }
    }
}
