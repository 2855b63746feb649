// SPDX-License-Identifier: GPL-2.0

//! A rotation: the next window takes over, and the aliases of dead slabs are closed.

use crate::entry::{Entry, Key};
use crate::gate::Gate;
use crate::machine::Machine;
use crate::windows::{Turn, Windows, FIRST_TURN};
use core::sync::atomic::Ordering::Relaxed;
use ironheap_base::{Address, Name};

/// Blocks that nobody may use any more.
///
/// # Safety
///
/// [`Dead::for_each`] gives only live aliases from [`Windows::map`], each once.
pub unsafe trait Dead {
    /// Shows the address, the order and the cache of each.
    fn for_each(&self, visit: impl FnMut(Address, u8, Name));

    /// Gives their frames back.
    ///
    /// # Safety
    ///
    /// A grace period has passed since they died, and no CPU can reach them by their aliases.
    unsafe fn release(self);
}

/// The right to rotate and to scan. Each [`Windows`] has one.
pub struct Collector<'a, M: Machine> {
    pub(crate) windows: &'a Windows<M>,
    gate: &'a dyn Gate,
    rotations: usize,
    /// The turn whose key is closed.
    closed: Option<Turn>,
    /// The window that the next rotation moves to.
    pub(crate) next_window: usize,
}

impl<'a, M: Machine> Collector<'a, M> {
    pub(crate) fn new(windows: &'a Windows<M>, gate: &'a dyn Gate) -> Self {
        Self {
            windows,
            gate,
            rotations: 0,
            closed: None,
            next_window: FIRST_TURN + 1,
        }
    }

    /// Whether half of the turns have been taken since the last scan.
    pub fn is_running_out(&self) -> bool {
        self.next_window > self.windows.turns() / 2
    }

    /// Closes the aliases of `dead` on every CPU, and only then releases them. It sleeps.
    pub fn rotate(&mut self, dead: impl Dead) {
        let (windows, ending) = (self.windows, self.windows.turn());
        let lasting = windows.lasting_key();

        self.rotations += 1;
        windows.set_turn(Turn {
            window: self.next_window,
            key: self.gate.key(self.rotations),
        });
        self.next_window = (self.next_window + 1).min(windows.turns() - 1);
        // For whoever is mapping with the old key, and whoever may read a dead slab by design.
        M::wait_for_readers();

        dead.for_each(|address, order, name| {
            // SAFETY: This is the one collector.
            let label = unsafe { windows.labels.find_or_add(name, order) };
            windows.for_each_entry(address, order, |place| {
                let entry = Entry::read(place);
                if ending.key != lasting && entry.has_key(ending.key) {
                    entry.labelled(label).write(place);
                } else {
                    Entry::stale(label).write(place);
                }
            });
        });
        if ending.key != lasting {
            self.retag_survivors(ending, lasting);
            if let Some(opening) = self.closed.replace(ending) {
                self.unmap_locked(opening);
            }
        }

        // Until now a CPU could have a survivor cached with the key that closes, or a dead slab
        // with the key that opens.
        M::flush_everywhere();
        self.gate.close(ending.key);
        // SAFETY: The readers have gone, and each alias is unmapped or has the closed key.
        unsafe { dead.release() };
    }

    fn retag_survivors(&self, turn: Turn, lasting: Key) {
        self.change_entries(turn, |entry| {
            (entry.label().is_none()).then(|| entry.with_key(lasting))
        });
    }

    fn unmap_locked(&self, turn: Turn) {
        self.change_entries(turn, |entry| entry.label().map(Entry::stale));
    }

    /// Applies `change` to the entries that have the turn's key. An entry's owner may be unmapping
    /// it, or changing its attributes.
    #[inline(always)]
    fn change_entries(&self, turn: Turn, change: impl Fn(Entry) -> Option<Entry>) {
        let window = self.windows.window(turn.window);
        self.windows.tables.for_each_leaf(window, |leaf| {
            for place in leaf {
                // It fails only if there is nothing to change.
                let _ = place.fetch_update(Relaxed, Relaxed, |bits| {
                    let entry = Some(Entry(bits)).filter(|entry| entry.has_key(turn.key));
                    Some(change(entry?)?.0)
                });
            }
        });
    }
}
