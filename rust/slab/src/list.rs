// SPDX-License-Identifier: GPL-2.0

//! Lists that run through metadata.

use crate::meta::{Link, Meta, Pointer};
use crate::platform::Platform;
use core::marker::PhantomData;
use ironheap_base::Store;

/// A member's place in a list.
pub(crate) struct Links<T, P: Platform> {
    next: Link<T, P>,
    previous: Link<T, P>,
}

impl<T, P: Platform> Links<T, P> {
    pub(crate) fn new() -> Self {
        Self {
            next: Pointer::empty(),
            previous: Pointer::empty(),
        }
    }
}

/// What can be on one list at a time.
pub(crate) trait Linked<P: Platform>: Sized {
    fn links(&self) -> &Links<Self, P>;
}

/// A ring, so that one word reaches both of its ends. Its owner keeps others out.
///
/// `S` is the store that this word is in, which for a list on the stack is not the platform's.
pub(crate) struct List<T, P: Platform, S = <P as Platform>::Store> {
    first: Pointer<T, S>,
    members: PhantomData<fn() -> P>,
}

impl<T: Linked<P>, P: Platform, S: Store> List<T, P, S> {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            first: Pointer::empty(),
            members: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<Meta<T>> {
        self.first.get()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.first().is_none()
    }

    #[inline]
    pub(crate) fn push_back(&self, member: Meta<T>) {
        let (first, last) = match self.first() {
            Some(first) => (first, first.links().previous.get().unwrap_or(first)),
            None => {
                self.first.set(Some(member));
                (member, member)
            }
        };
        member.links().next.set(Some(first));
        member.links().previous.set(Some(last));
        last.links().next.set(Some(member));
        first.links().previous.set(Some(member));
    }

    #[inline]
    pub(crate) fn push_front(&self, member: Meta<T>) {
        self.push_back(member);
        self.first.set(Some(member));
    }

    /// Takes off `member`, which is on this list.
    #[inline]
    pub(crate) fn remove(&self, member: Meta<T>) {
        let next = member.links().next.get().unwrap_or(member);
        if next == member {
            return self.first.set(None);
        }
        let previous = member.links().previous.get().unwrap_or(next);
        previous.links().next.set(Some(next));
        next.links().previous.set(Some(previous));
        if self.first() == Some(member) {
            self.first.set(Some(next));
        }
    }

    #[inline]
    pub(crate) fn pop_front(&self) -> Option<Meta<T>> {
        let first = self.first()?;
        self.remove(first);
        Some(first)
    }

    /// Calls `visit` for each member. It must leave the list alone.
    #[inline]
    pub(crate) fn for_each(&self, mut visit: impl FnMut(Meta<T>)) {
        let mut next = self.first();
        while let Some(member) = next {
            visit(member);
            next = (member.links().next.get()).filter(|&after| Some(after) != self.first());
        }
    }

    /// Exchanges the members of two lists.
    pub(crate) fn swap(&self, other: &List<T, P, impl Store>) {
        let first = self.first();
        self.first.set(other.first());
        other.first.set(first);
    }
}
