// SPDX-License-Identifier: GPL-2.0

//! A rotation: the next window takes over, and the aliases of dead slabs are closed.

use crate::entry::Entry;
use crate::method::Method;
use crate::raw::dead::{Dead, WithoutReaders};
use crate::raw::machine::Machine;
use crate::raw::tables::{NoPruning, Pruner, Reservation};
use crate::windows::{Epoch, Windows, FIRST_EPOCH_WINDOW};
use core::sync::atomic::Ordering::Relaxed;

/// The right to rotate and to scan. Each [`Windows`] has one.
pub struct Collector<M: Machine> {
    pub(crate) windows: &'static Windows<M>,
    pub(crate) pruner: Pruner<M>,
    method: Method,
    rotations: usize,
    /// The epoch whose key is closed.
    closed: Option<Epoch>,
    /// The window that the next rotation moves to.
    pub(crate) next_window: usize,
}

impl<M: Machine> Collector<M> {
    /// Makes the windows and their collector, if there is memory for them.
    pub fn start(reservation: Reservation<M>, request: M::Request) -> Option<Self> {
        let method = reservation.method();
        let (tables, pruner) = reservation.into_tables();
        Some(Self {
            windows: Windows::new(tables, method, request)?,
            pruner,
            method,
            rotations: 0,
            closed: None,
            next_window: FIRST_EPOCH_WINDOW + 1,
        })
    }

    /// Its windows.
    pub fn windows(&self) -> &'static Windows<M> {
        self.windows
    }

    /// Whether half of the windows have had an epoch since the last scan.
    pub fn is_running_out(&self) -> bool {
        self.next_window > self.windows.layout().per_half() / 2
    }

    /// Closes the aliases of `dead` on every CPU, and only then releases them. It sleeps, and
    /// returns their size.
    pub fn rotate(&mut self, dead: impl Dead) -> usize {
        let (windows, ending) = (self.windows, self.windows.epoch());

        self.rotations += 1;
        windows.begin(Epoch {
            window: self.next_window,
            key: self.method.key(self.rotations),
        });
        self.next_window = (self.next_window + 1).min(windows.layout().per_half() - 1);
        // For whoever is mapping with the old key, and whoever may read a dead slab by design.
        let dead = WithoutReaders::wait_for(dead);

        let locking = Some(ending.key).filter(|&key| key != windows.lasting_key);
        let dead = dead.close(
            &windows.tables,
            NoPruning::as_pruner(&self.pruner),
            locking,
            |name, order| windows.origins.find_or_add(name, order),
        );
        if locking.is_some() {
            self.give_survivors_the_lasting_key(ending);
            if let Some(opening) = self.closed.replace(ending) {
                self.unmap_locked(opening);
            }
        }
        dead.release()
    }

    fn give_survivors_the_lasting_key(&self, epoch: Epoch) {
        let lasting = self.windows.lasting_key;
        self.change_entries(epoch, |entry| {
            (entry.origin().is_none()).then(|| entry.with_key(lasting))
        });
    }

    fn unmap_locked(&self, epoch: Epoch) {
        self.change_entries(epoch, |entry| entry.origin().map(Entry::stale));
    }

    /// Applies `change` to the entries that have the epoch's key. An entry's owner may be unmapping
    /// it, or changing its attributes.
    #[inline(always)]
    fn change_entries(&self, epoch: Epoch, change: impl Fn(Entry) -> Option<Entry>) {
        let window = self.windows.layout().window(epoch.window);
        let proof = NoPruning::as_pruner(&self.pruner);
        self.windows.tables.for_each_leaf(window, proof, |leaf| {
            for place in leaf {
                // It fails only if there is nothing to change.
                let _ = place.fetch_update(Relaxed, Relaxed, |bits| {
                    let entry = Some(Entry(bits)).filter(|entry| entry.has_key(epoch.key));
                    Some(change(entry?)?.0)
                });
            }
        });
    }
}
