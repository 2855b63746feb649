// SPDX-License-Identifier: GPL-2.0

//! State that starts out as zeroed pages, and stays for good.

use super::machine::Machine;
use core::marker::PhantomData;
use core::mem::{align_of, size_of};
use core::ptr::{self, NonNull};
use core::slice;
use core::sync::atomic::{AtomicU64, AtomicUsize};
use ironheap_base::{Address, Block, Cell, PlainStore, Store, WritesAnywhere, PAGE_SIZE};

/// # Safety
///
/// Zeros are a value of the type, which changes only through its cells.
pub(crate) unsafe trait Zeroable: Sync {}

// SAFETY: It is an integer.
unsafe impl Zeroable for AtomicU64 {}
// SAFETY: It is an integer.
unsafe impl Zeroable for AtomicUsize {}
// SAFETY: It is an integer.
unsafe impl<S> Zeroable for Cell<usize, S> {}
// SAFETY: Each element is.
unsafe impl<T: Zeroable, const N: usize> Zeroable for [T; N] {}
// SAFETY: Each field is.
unsafe impl<A: Zeroable, B: Zeroable> Zeroable for (A, B) {}
// SAFETY: Null is no page.
unsafe impl<T: Zeroable, K: Kind> Zeroable for Lazy<T, K> {}

/// Where pages come from.
///
/// # Safety
///
/// They are zeroed and aligned, are the caller's until they are freed, and are in the store.
pub(crate) unsafe trait Kind: 'static {
    type Machine: Machine;
    type Store: WritesAnywhere;

    fn get(order: u8, request: Request<Self>) -> Option<Address>;

    /// # Safety
    ///
    /// `page` is a single one from [`Kind::get`], and is not used again.
    unsafe fn put(page: Address);
}

type Request<K> = <<K as Kind>::Machine as Machine>::Request;

/// The machine's store, which another layer may protect.
pub(crate) struct Guarded<M>(PhantomData<fn() -> M>);

/// Ordinary memory.
pub(crate) struct Plain<M>(PhantomData<fn() -> M>);

// SAFETY: `Machine` promises it.
unsafe impl<M: Machine> Kind for Guarded<M> {
    type Machine = M;
    type Store = M::Store;

    fn get(order: u8, request: M::Request) -> Option<Address> {
        M::new_store(order, request)
    }

    unsafe fn put(page: Address) {
        // SAFETY: The conditions are the same.
        unsafe { M::free_store(page) }
    }
}

// SAFETY: `Machine` promises it.
unsafe impl<M: Machine> Kind for Plain<M> {
    type Machine = M;
    type Store = PlainStore;

    #[inline]
    fn get(order: u8, request: M::Request) -> Option<Address> {
        M::new_pages(order, request).map(M::address_of)
    }

    #[inline]
    unsafe fn put(page: Address) {
        // SAFETY: `get` got that frame, which is not used again.
        unsafe { M::free_page(M::frame_at(page)) }
    }
}

fn pages_for<K: Kind, T>(count: usize, request: Request<K>) -> Option<NonNull<T>> {
    assert!(align_of::<T>() <= align_of::<u64>());
    let order = Block::order_for(size_of::<T>().checked_mul(count)?)?;
    NonNull::new(K::get(order, request)?.0 as *mut T)
}

/// Moves `value` into pages of its own. Whatever changes in it is a cell of that kind's store.
pub(crate) fn leak<K: Kind, T>(value: T, request: Request<K>) -> Option<&'static T> {
    let place = pages_for::<K, T>(1, request)?;
    // SAFETY: The pages are new, aligned, large enough, and never freed.
    unsafe {
        K::Store::initialize(place, value);
        Some(place.as_ref())
    }
}

/// So many values that are all zeros.
pub(crate) fn zeroed<K: Kind, T: Zeroable>(
    count: usize,
    request: Request<K>,
) -> Option<&'static [T]> {
    let place = pages_for::<K, T>(count, request)?;
    // SAFETY: The pages are zeroed, aligned, large enough, and never freed.
    Some(unsafe { slice::from_raw_parts(place.as_ptr(), count) })
}

/// A `T` in a page that is made when it is first needed.
///
/// # Invariants
///
/// The pointer is null, or leads to a page of `K` that is never freed.
pub(crate) struct Lazy<T, K: Kind>(Cell<*mut T, K::Store>);

impl<T: Zeroable, K: Kind> Lazy<T, K> {
    const FITS: () = assert!(size_of::<T>() <= PAGE_SIZE);

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&T> {
        // SAFETY: The page was zeroed before it was published, and stays.
        unsafe { self.0.acquire().as_ref() }
    }

    #[inline(always)]
    pub(crate) fn get_or_make(&self, request: Request<K>) -> Option<&T> {
        self.get().or_else(|| self.make(request))
    }

    #[cold]
    fn make(&self, request: Request<K>) -> Option<&T> {
        let () = Self::FITS;
        let page = K::get(0, request)?;
        if !self.0.compare_and_swap(ptr::null_mut(), page.0 as *mut T) {
            // SAFETY: Another CPU was first, so nobody has seen this page.
            unsafe { K::put(page) };
        }
        self.get()
    }
}

const BRANCHES: usize = PAGE_SIZE / size_of::<usize>();

type Branch<T, K> = Lazy<[Lazy<T, K>; BRANCHES], K>;

/// A sparse array of up to `2^20` pages.
pub(crate) struct Directory<T: 'static, K: Kind>(&'static [Branch<T, K>]);

impl<T: Zeroable, K: Kind> Directory<T, K> {
    pub(crate) fn new(request: Request<K>) -> Option<Self> {
        zeroed::<K, _>(4 * BRANCHES, request).map(Self)
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Option<&'static T> {
        self.0.get(index / BRANCHES)?.get()?[index % BRANCHES].get()
    }

    #[inline(always)]
    pub(crate) fn get_or_make(&self, index: usize, request: Request<K>) -> Option<&'static T> {
        self.0.get(index / BRANCHES)?.get_or_make(request)?[index % BRANCHES].get_or_make(request)
    }
}
