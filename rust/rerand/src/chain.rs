// SPDX-License-Identifier: GPL-2.0

//! A list of records that are used again but never freed.

use crate::{Machine, OutOfMemory};
use core::{iter, mem};

pub(crate) struct Link<T: 'static> {
    next: Chain<T>,
    pub(crate) value: T,
}

/// A record that is on no chain.
pub(crate) type Record<T> = &'static mut Link<T>;

pub(crate) fn new_record<T>(machine: &impl Machine, value: T) -> Result<Record<T>, OutOfMemory> {
    let next = Chain::new();
    machine.keep(Link { next, value })
}

pub(crate) struct Chain<T: 'static>(Option<Record<T>>);

impl<T> Chain<T> {
    pub(crate) const fn new() -> Self {
        Self(None)
    }

    pub(crate) fn push(&mut self, record: Record<T>) {
        record.next = Self(self.0.take());
        self.0 = Some(record);
    }

    pub(crate) fn pop(&mut self) -> Option<Record<T>> {
        let record = self.0.take()?;
        self.0 = record.next.0.take();
        Some(record)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        iter::successors(self.0.as_deref(), |link| link.next.0.as_deref()).map(|link| &link.value)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let mut rest = self.0.as_deref_mut();
        iter::from_fn(move || {
            let link = rest.take()?;
            rest = link.next.0.as_deref_mut();
            Some(&mut link.value)
        })
    }

    /// Moves the records for which `goes` holds to `other`. The order of the rest changes.
    pub(crate) fn move_to(&mut self, other: &mut Self, mut goes: impl FnMut(&mut T) -> bool) {
        let mut all = mem::replace(self, Self::new());
        while let Some(record) = all.pop() {
            if goes(&mut record.value) {
                other.push(record);
            } else {
                self.push(record);
            }
        }
    }
}
