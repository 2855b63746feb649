// SPDX-License-Identifier: GPL-2.0

//! Walking a list from either end.

use super::raw::{End, Link};
use super::{Entry, List, Owner};
use core::iter::FusedIterator;
use core::marker::PhantomData;
use core::ptr::NonNull;

/// The values of a [`List`].
///
/// # Examples
///
/// ```
/// use kernel::ironheap::list::{Entry, List};
///
/// let mut list = List::new(GFP_KERNEL)?;
/// for number in 0..15 {
///     list.push_back(Entry::new(number, GFP_KERNEL)?);
/// }
/// for number in &mut list {
///     *number += 1;
/// }
/// assert!(list.iter().rev().copied().eq((1..=15).rev()));
///
/// // The two ends meet.
/// let mut numbers = list.iter();
/// assert_eq!((numbers.nth(6), numbers.nth_back(6)), (Some(&7), Some(&9)));
/// assert_eq!((numbers.next(), numbers.next_back()), (Some(&8), None));
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// `left` holds the first and last links of `list` that have not been visited, if any has not.
pub struct Iter<'a, T, E: Owner<T> = Entry<T>> {
    list: &'a List<T, E>,
    left: Option<(NonNull<Link>, NonNull<Link>)>,
}

// SAFETY: It is a shared borrow of the list.
unsafe impl<T: Sync, E: Owner<T>> Send for Iter<'_, T, E> {}
// SAFETY: A shared iterator gives nothing.
unsafe impl<T: Sync, E: Owner<T>> Sync for Iter<'_, T, E> {}

impl<'a, T, E: Owner<T>> Iter<'a, T, E> {
    fn new(list: &'a List<T, E>) -> Self {
        let left = list.end(End::Front).zip(list.end(End::Back));
        Self { list, left }
    }

    /// Gives each value once at most.
    fn take_from(&mut self, end: End) -> Option<*mut T> {
        let (first, last) = self.left.take()?;
        // SAFETY: `left` holds only links of the list, which is borrowed.
        unsafe {
            if first != last {
                self.left = match end {
                    End::Front => self.list.beside(first, End::Back).zip(Some(last)),
                    End::Back => Some(first).zip(self.list.beside(last, End::Front)),
                };
            }
            Some(E::value_at(match end {
                End::Front => first,
                End::Back => last,
            }))
        }
    }
}

/// The values of a [`List`], to be changed.
pub struct IterMut<'a, T>(Iter<'a, T>, PhantomData<&'a mut T>);

// SAFETY: It is a mutable borrow of the list.
unsafe impl<T: Send> Send for IterMut<'_, T> {}

impl<'a, T> IterMut<'a, T> {
    fn new(list: &'a mut List<T>) -> Self {
        Self(Iter::new(list), PhantomData)
    }
}

impl<'a, T, E: Owner<T>> Iterator for Iter<'a, T, E> {
    type Item = &'a T;

    fn next(&mut self) -> Option<&'a T> {
        // SAFETY: The list is borrowed for `'a`.
        Some(unsafe { &*self.take_from(End::Front)? })
    }
}

impl<T, E: Owner<T>> DoubleEndedIterator for Iter<'_, T, E> {
    fn next_back(&mut self) -> Option<Self::Item> {
        // SAFETY: The list is borrowed for as long as the value.
        Some(unsafe { &*self.take_from(End::Back)? })
    }
}

impl<'a, T> Iterator for IterMut<'a, T> {
    type Item = &'a mut T;

    fn next(&mut self) -> Option<&'a mut T> {
        // SAFETY: The list is borrowed mutably for `'a`, and no value is given twice.
        Some(unsafe { &mut *self.0.take_from(End::Front)? })
    }
}

impl<T> DoubleEndedIterator for IterMut<'_, T> {
    fn next_back(&mut self) -> Option<Self::Item> {
        // SAFETY: The list is borrowed mutably for as long as the value, and none is given twice.
        Some(unsafe { &mut *self.0.take_from(End::Back)? })
    }
}

impl<T, E: Owner<T>> FusedIterator for Iter<'_, T, E> {}
impl<T> FusedIterator for IterMut<'_, T> {}

impl<'a, T, E: Owner<T>> IntoIterator for &'a List<T, E> {
    type Item = &'a T;
    type IntoIter = Iter<'a, T, E>;

    fn into_iter(self) -> Iter<'a, T, E> {
        self.iter()
    }
}

impl<'a, T> IntoIterator for &'a mut List<T> {
    type Item = &'a mut T;
    type IntoIter = IterMut<'a, T>;

    fn into_iter(self) -> IterMut<'a, T> {
        self.iter_mut()
    }
}

impl<T, E: Owner<T>> List<T, E> {
    /// The values, from the front.
    pub fn iter(&self) -> Iter<'_, T, E> {
        Iter::new(self)
    }
}

impl<T> List<T> {
    /// The values, from the front.
    pub fn iter_mut(&mut self) -> IterMut<'_, T> {
        IterMut::new(self)
    }
}
