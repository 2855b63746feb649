// SPDX-License-Identifier: GPL-2.0

//! A list of records that are used again but never freed. They lie in the machine's store.

use crate::machine::{Machine, OutOfMemory};
use core::ops::Deref;
use core::{iter, mem};
use ironheap_base::{StoreBox, WritesAnywhere};

struct Link<T, S> {
    next: Chain<T, S>,
    value: T,
}

/// A record that is on no chain.
pub(crate) struct Record<T, S>(StoreBox<Link<T, S>, S>);

impl<T: 'static, S: WritesAnywhere> Record<T, S> {
    pub(crate) fn new(machine: &impl Machine<Store = S>, value: T) -> Result<Self, OutOfMemory> {
        let next = Chain::new();
        machine.new_record(Link { next, value }).map(Self)
    }

    pub(crate) fn edit<R>(&mut self, change: impl FnOnce(&mut T) -> R) -> R {
        self.0.edit(|link| change(&mut link.value))
    }
}

impl<T, S> Deref for Record<T, S> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

pub(crate) struct Chain<T, S>(Option<Record<T, S>>);

impl<T, S: WritesAnywhere> Chain<T, S> {
    pub(crate) const fn new() -> Self {
        Self(None)
    }

    pub(crate) fn push(&mut self, mut record: Record<T, S>) {
        record.0.edit(|link| link.next = Self(self.0.take()));
        self.0 = Some(record);
    }

    pub(crate) fn pop(&mut self) -> Option<Record<T, S>> {
        let mut record = self.0.take()?;
        self.0 = record.0.edit(|link| link.next.0.take());
        Some(record)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        iter::successors(self.0.as_ref(), |record| record.0.next.0.as_ref()).map(Deref::deref)
    }

    pub(crate) fn edit_each(&mut self, mut change: impl FnMut(&mut T)) {
        let mut reversed = Self::new();
        self.move_to(&mut reversed, |value| {
            change(value);
            true
        });
        reversed.move_to(self, |_| true);
    }

    /// Moves the records for which `leaves` holds to `other`. The order of the rest changes.
    pub(crate) fn move_to(&mut self, other: &mut Self, mut leaves: impl FnMut(&mut T) -> bool) {
        let mut rest = self.0.take();
        while let Some(mut record) = rest.take() {
            let has_left = record.0.edit(|link| {
                let has_left = leaves(&mut link.value);
                let next = if has_left { &mut other.0 } else { &mut self.0 };
                rest = mem::replace(&mut link.next.0, next.take());
                has_left
            });
            *if has_left { &mut other.0 } else { &mut self.0 } = Some(record);
        }
    }
}
