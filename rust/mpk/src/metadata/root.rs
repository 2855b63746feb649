// SPDX-License-Identifier: MIT OR Apache-2.0

//! The page that leads to all other metadata.

use crate::backend::Backend;
use crate::pkru::{Change, Key};
use crate::protection::Rights;
use crate::sys::{Pages, PAGE};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicU8, AtomicUsize};

/// What never changes after initialisation. It has a page to itself.
#[repr(align(4096))]
pub(crate) struct Root {
    /// Stored last.
    backend: AtomicU8,
    /// 0 unless the backend is [`Backend::Signals`].
    metadata_key: AtomicU8,
    /// The bit of PKRU that closes that key, ready for the quick paths.
    metadata_closed: AtomicU32,
    /// The page that holds the `Live`.
    live: AtomicPtr<()>,
    /// Odd. It keys the check of each thread's nesting.
    pub(crate) secret: AtomicU64,
    pub(crate) max_keys: AtomicU32,
    /// The `pthread_key_t` whose destructor runs when a thread exits.
    pub(crate) exit_key: AtomicU32,
    /// Where XSAVE puts PKRU.
    pub(crate) pkru_offset: AtomicUsize,
    /// The address and size of that function, or zeros.
    pub(crate) glibcs_pkey_set: [AtomicUsize; 2],
}

pub(crate) static ROOT: Root = Root {
    backend: AtomicU8::new(0),
    metadata_key: AtomicU8::new(0),
    metadata_closed: AtomicU32::new(0),
    live: AtomicPtr::new(std::ptr::null_mut()),
    secret: AtomicU64::new(0),
    max_keys: AtomicU32::new(0),
    exit_key: AtomicU32::new(0),
    pkru_offset: AtomicUsize::new(0),
    glibcs_pkey_set: [const { AtomicUsize::new(0) }; 2],
};

const _: () = assert!(size_of::<Root>() == PAGE);

impl Root {
    #[inline]
    pub(crate) fn backend(&self) -> Option<Backend> {
        match self.backend.load(Acquire) {
            1 => Some(Backend::Helper),
            2 => Some(Backend::Signals),
            3 => Some(Backend::Mprotect),
            _ => None,
        }
    }

    pub(crate) fn set_backend(&self, backend: Backend) {
        self.backend.store(backend as u8, Release);
    }

    #[inline]
    pub(crate) fn metadata_key(&self) -> Key {
        Key::decode(self.metadata_key.load(Relaxed).into())
    }

    #[inline]
    pub(super) fn metadata_closed(&self) -> u32 {
        self.metadata_closed.load(Relaxed)
    }

    /// # Safety
    ///
    /// `live` is a zeroed page that stays mapped.
    pub(crate) unsafe fn set_metadata(&self, live: Pages, key: Key) {
        self.metadata_key.store(key.index() as u8, Relaxed);
        self.metadata_closed
            .store(Change::new(key, Rights::None).bits, Relaxed);
        self.live.store(live.start as *mut (), Release);
    }

    /// Null until `set_metadata`.
    #[inline]
    pub(super) fn live(&self) -> *mut () {
        self.live.load(Relaxed)
    }

    pub(crate) fn page(&self) -> Pages {
        let start = self as *const Self as usize;
        Pages { start, len: PAGE }
    }
}
