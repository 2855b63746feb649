// SPDX-License-Identifier: GPL-2.0

//! Ten bits that stand for a cache's name and the order of a block. They outlive the cache.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use ironheap_base::{Cell, Name, Store, MAX_ORDER};

pub(crate) const LABEL_BITS: u32 = 10;
const LABELS: usize = 1 << LABEL_BITS;
/// Those from 1 up to here have an order and no name, for when the table is full.
const FIRST_NAMED: usize = MAX_ORDER as usize + 2;
const PROBES: usize = 32;

/// # Invariants
///
/// It is from 1 to `LABELS - 1`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Label(u16);

impl Label {
    /// From the low bits of `bits`, unless they are zero.
    #[inline(always)]
    pub(crate) fn from_bits(bits: u64) -> Option<Self> {
        let number = bits as usize % LABELS;
        (number != 0).then_some(Self(number as u16))
    }

    #[inline(always)]
    pub(crate) fn number(self) -> u16 {
        self.0
    }
}

/// One of zeros is empty.
///
/// # Invariants
///
/// It lies in `S`. A name is initialised, and never changes, once `orders` has its order plus 1.
pub(crate) struct Labels<S> {
    orders: [Cell<u8, S>; LABELS],
    names: [UnsafeCell<MaybeUninit<Name>>; LABELS],
}

// SAFETY: By the type's invariants, a name is only read after it has been published.
unsafe impl<S> Sync for Labels<S> {}

impl<S: Store> Labels<S> {
    /// # Safety
    ///
    /// Nobody else calls this meanwhile.
    #[inline]
    pub(crate) unsafe fn find_or_add(&self, name: Name, order: u8) -> Label {
        let first = name.digest().wrapping_add(order.into());
        for probe in 0..PROBES {
            let index = FIRST_NAMED + first.wrapping_add(probe) % (LABELS - FIRST_NAMED);
            let label = Label(index as u16);
            if self.orders[index].get() == 0 {
                // SAFETY: It has not been published, and the caller is the only writer.
                unsafe { S::initialize(NonNull::from(&self.names[index]).cast(), name) };
                self.orders[index].publish(order + 1);
                return label;
            }
            if self.order(label) == order && self.name(label) == Some(name) {
                return label;
            }
        }
        Label(u16::from(order) + 1)
    }

    #[inline(always)]
    pub(crate) fn order(&self, label: Label) -> u8 {
        let index = usize::from(label.0) % LABELS;
        let order = if index < FIRST_NAMED {
            index as u8
        } else {
            self.orders[index].get()
        };
        order.wrapping_sub(1).min(MAX_ORDER)
    }

    #[inline]
    pub(crate) fn name(&self, label: Label) -> Option<Name> {
        let index = usize::from(label.0) % LABELS;
        // SAFETY: By the type's invariants.
        (self.orders[index].acquire() != 0)
            .then(|| unsafe { (*self.names[index].get()).assume_init() })
    }
}
