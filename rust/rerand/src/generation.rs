// SPDX-License-Identifier: GPL-2.0

//! One alias of a module, and how the mover knows that nobody is in it.
//!
//! A wrapper reads the module's current generation, counts itself as entered, and reads again. If
//! the generation has changed, it counts itself as left and starts over. Only then does it read the
//! base. It needs no fence, as the mover makes every CPU pass one between replacing a generation
//! and adding up its counters: a wrapper has then either been counted, or sees the replacement.

use crate::chain::Record;
use crate::code::{Code, ModuleId};
use crate::machine::{Counter, Counters, KeyPage, Machine, OutOfMemory};
use crate::region::{Mapping, Region};
use ironheap_base::{Cell, WritesAnywhere, PAGE_SIZE};

/// What wrappers read.
#[repr(C)]
pub struct Generation<S> {
    /// Where the alias starts.
    pub base: Cell<usize, S>,
    /// Those of its callers.
    pub counters: Counters,
}

/// The mover's side of a generation.
pub(crate) struct Alias<S: 'static> {
    shared: &'static Generation<S>,
    key_page: Option<KeyPage>,
    mapping: Option<Mapping>,
    pub(crate) module_id: Option<ModuleId>,
    pub(crate) replaced_at: u64,
}

/// A kernel address under such a key is not canonical. It faults if it is used as it is, and the
/// unwinder can tell it from a plain one by its top bit.
fn key_from(random: u64) -> u64 {
    random >> 2 | 1 << 63
}

impl<S: WritesAnywhere> Alias<S> {
    pub(crate) fn new(machine: &impl Machine<Store = S>) -> Result<Record<Self, S>, OutOfMemory> {
        let (base, counters) = (Cell::new(0), machine.new_counters()?);
        let alias = Self {
            shared: machine.new_record(Generation { base, counters })?.share(),
            key_page: None,
            mapping: None,
            module_id: None,
            replaced_at: 0,
        };
        Record::new(machine, alias)
    }

    /// Maps `code` with a new key, and makes this its `current` generation.
    pub(crate) fn publish(
        &mut self,
        machine: &impl Machine,
        region: &mut Region,
        code: &Code,
        current: &Cell<usize, S>,
    ) -> Result<(), OutOfMemory> {
        let layout = region.layout;
        let key_page = self.key_page.map_or_else(|| machine.new_key_page(), Ok)?;
        self.key_page = Some(key_page);
        machine.write_key(key_page, key_from(machine.random()));
        let mapping = region.map(machine, code.pages + 1, |index| {
            if index == code.pages {
                return (key_page.frame, layout.key_bits);
            }
            let page = code.load_address.plus(index * PAGE_SIZE);
            (machine.code_frame(page), layout.code_bits)
        })?;
        self.shared.base.publish(mapping.start.0);
        self.mapping = Some(mapping);
        self.module_id = Some(code.module_id);
        current.publish(core::ptr::from_ref(self.shared) as usize);
        Ok(())
    }

    /// It may err towards yes, for a wrapper that is about to start over.
    fn has_callers(&self, machine: &impl Machine) -> bool {
        // In this order, whoever is seen to leave is also seen to enter, and so hides nobody.
        let left = machine.sum(self.shared.counters, Counter::Left);
        machine.sum(self.shared.counters, Counter::Entered) != left
    }

    /// Says whether it had no callers.
    pub(crate) fn unmap_if_empty(&mut self, machine: &impl Machine, region: &mut Region) -> bool {
        let is_empty = !self.has_callers(machine);
        if is_empty {
            self.unmap(machine, region);
        }
        is_empty
    }

    pub(crate) fn unmap(&mut self, machine: &impl Machine, region: &mut Region) {
        self.module_id = None;
        if let Some(mapping) = self.mapping.take() {
            region.unmap(machine, mapping);
        }
    }
}
