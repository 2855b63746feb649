// SPDX-License-Identifier: GPL-2.0

//! The part of a rotation that only the methods with protection keys have.

use crate::entry::{Entry, Key};
use crate::layout::{Class, SpanId, CELLS};
use crate::raw::machine::{Machine, Rotating};
use crate::raw::tables::Kept;
use crate::spans::Span;
use crate::windows::{key_bit, Windows};
use core::sync::atomic::Ordering::Relaxed;

impl<M: Machine> Windows<M> {
    /// Has new blocks get the next key. Returns the one that this rotation is to close, if the
    /// method has any. Pinned tasks may still be giving it to blocks.
    pub(crate) fn begin_epoch(&self, _: &mut Rotating) -> Option<Key> {
        let ending = self.epoch.get();
        let key = Some(self.method.key(ending)).filter(|&key| key != self.method.lasting_key());
        // Every new slab reads it.
        if key.is_some() {
            self.epoch.publish(ending + 1);
        }
        key
    }

    /// Gives the lasting key to the blocks that have `key` and are not closed.
    pub(crate) fn rekey_survivors(&self, key: Key, rotating: &Rotating) {
        for class in Class::all() {
            for number in 0..self.spans.used(class) {
                let span = self.spans.get(SpanId { class, number });
                if let Some(span) = span.filter(|span| span.keys.get() & key_bit(key) != 0) {
                    span.keys.update(|keys| keys & !key_bit(key));
                    self.rekey_span(&span, key, Kept::rotating(rotating));
                }
                M::cond_resched();
            }
        }
    }

    fn rekey_span(&self, span: &Span<'_, M>, key: Key, proof: Kept<'_>) {
        let (survivors, lasting) = (span.taken() & !span.closed(), self.method.lasting_key());
        let order = span.id.class.pages().trailing_zeros() as u8 + 1;
        let cells = (0..CELLS as u32).map(|index| span.id.cell(index));
        for cell in cells.filter(|cell| survivors & cell.bit() != 0) {
            let start = self.layout().addresses_of(cell).start;
            self.tables.for_each_entry(start, order, proof, |place| {
                // It fails only if there is nothing to change. The CPU and a scan write here too.
                let _ = place.fetch_update(Relaxed, Relaxed, |bits| {
                    (Entry(bits).has_key(key)).then(|| Entry(bits).with_key(lasting).0)
                });
            });
        }
    }
}
