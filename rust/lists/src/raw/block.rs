// SPDX-License-Identifier: GPL-2.0

//! Pages from the platform, before and after they hold anything.

use crate::raw::magazine::{Word, WORD};
use crate::raw::platform::Platform;
use core::marker::PhantomData;
use core::mem::{align_of, size_of};
use core::ptr::NonNull;
use ironheap_base::{Block, Cell, Store};

/// # Invariants
///
/// The block is from [`Platform::get_pages`], and nothing refers to its memory.
pub(crate) struct UnusedBlock<P>(Block, PhantomData<P>);

impl<P: Platform> UnusedBlock<P> {
    pub(crate) fn get(order: u8, request: P::Request) -> Option<Self> {
        Some(Self(P::get_pages(order, request)?, PhantomData))
    }

    /// # Safety
    ///
    /// `block` is from [`UnusedBlock::into_raw`], and nothing refers to its memory any more.
    pub(super) unsafe fn from_raw(block: Block) -> Self {
        Self(block, PhantomData)
    }

    pub(super) fn into_raw(self) -> Block {
        self.0
    }

    pub(crate) fn address(&self) -> usize {
        self.0.base.0
    }

    /// Gives it back to the platform.
    pub(crate) fn release(self) {
        // SAFETY: The block came from there, is unused, and ends here.
        unsafe { P::put_pages(self.0) }
    }

    /// Puts zero in its first `count` words.
    pub(super) fn zero_words(&self, count: usize) {
        assert!(count <= self.0.bytes() / WORD);
        for index in 0..count {
            // SAFETY: The word is in the block, to which nothing refers.
            unsafe { place::<P, Word<P>>(self.address() + index * WORD, Cell::new(0)) };
        }
    }
}

/// # Safety
///
/// `address` is aligned for a `T`, has space for one in a block of the platform's, and is unused.
pub(super) unsafe fn place<P: Platform, T>(address: usize, value: T) {
    // SAFETY: The platform's blocks are in its store and not at zero, and the place fits a `T`.
    unsafe { P::Store::initialize(NonNull::new_unchecked(address as *mut T), value) }
}

/// A `Local` for each context and one `Shared`, in a block that is never freed.
///
/// # Invariants
///
/// `locals` is the address of [`Platform::contexts`] `Local`s, and `shared` that of a `Shared`.
pub(crate) struct PerContext<Local, Shared, P> {
    locals: usize,
    shared: usize,
    values: PhantomData<(Local, Shared)>,
    platform: PhantomData<fn() -> P>,
}

impl<Local, Shared, P: Platform> PerContext<Local, Shared, P> {
    const ALIGNED: () = assert!(size_of::<Local>() % align_of::<Shared>() == 0);

    /// The size of the block that it needs.
    pub(crate) fn bytes() -> usize {
        P::contexts() * size_of::<Local>() + size_of::<Shared>()
    }

    pub(crate) fn new(block: UnusedBlock<P>, local: impl Fn() -> Local, shared: Shared) -> Self {
        let () = Self::ALIGNED;
        assert!(Self::bytes() <= block.0.bytes());
        let address_of = |context| block.address() + context * size_of::<Local>();
        // SAFETY: The block is unused, large enough, and aligned to its size. `Shared` begins at a
        // multiple of the size of `Local`, which is aligned for it.
        unsafe {
            (0..P::contexts()).for_each(|context| place::<P, _>(address_of(context), local()));
            place::<P, _>(address_of(P::contexts()), shared);
        }
        Self {
            locals: address_of(0),
            shared: address_of(P::contexts()),
            values: PhantomData,
            platform: PhantomData,
        }
    }

    /// That of the caller's context.
    #[inline(always)]
    pub(crate) fn local<'a>(&'a self, pin: &'a P::Pin) -> &'a Local {
        let context = P::context(pin);
        // SAFETY: The platform's contexts are below `P::contexts()`, and each has a `Local`.
        unsafe { &*(self.locals as *const Local).add(context) }
    }

    pub(crate) fn locals(&self) -> &[Local] {
        // SAFETY: `new` put that many there, and they are never freed.
        unsafe { core::slice::from_raw_parts(self.locals as *const Local, P::contexts()) }
    }

    pub(crate) fn shared(&self) -> &Shared {
        // SAFETY: `new` put it there, and it is never freed.
        unsafe { &*(self.shared as *const Shared) }
    }
}
