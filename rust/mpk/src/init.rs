// SPDX-License-Identifier: MIT OR Apache-2.0

//! Starting the library, and asking how it is doing.

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::metadata::{Guard, Live, Locked, ROOT};
use crate::pkey_set::Glibcs;
use crate::pkru::{Change, Key, KEYS};
use crate::protection::Rights;
use crate::sys::{self, helper, Pages, PAGE};
use crate::{cache, hooks, kernel_keys, sync};
use std::arch::x86_64::__cpuid_count;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;

/// How to start the library.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    /// So many evictions in so many misses, if the rate is valid.
    eviction_rate: Option<[u32; 2]>,
    max_keys: usize,
    allow_fallback: bool,
    use_helper: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// Always evicts, takes any keys that it needs, and fails without them.
    pub fn new() -> Self {
        Self {
            eviction_rate: Some([1, 1]),
            max_keys: KEYS - 1,
            allow_fallback: false,
            use_helper: true,
        }
    }

    /// The share, from 0 to 1, of the misses of [`Group::protect`](crate::Group::protect) that
    /// evict another group when no key is free. The others use the page tables.
    pub fn eviction_rate(mut self, rate: f64) -> Self {
        const WHOLE: u32 = 1_000_000_000;
        let share = (rate * f64::from(WHOLE)).ceil() as u32;
        self.eviction_rate = (0.0..=1.0).contains(&rate).then_some([share, WHOLE]);
        self
    }

    pub(crate) fn evict_once_in(mut self, misses: u32) -> Self {
        self.eviction_rate = Some([1, misses]);
        self
    }

    /// The most keys, from 1 to 15, to take for groups. They are taken as needed.
    pub fn max_keys(mut self, keys: usize) -> Self {
        self.max_keys = keys;
        self
    }

    /// Whether to go on with [`Backend::Mprotect`] if no key is to be had.
    pub fn allow_fallback(mut self, allow: bool) -> Self {
        self.allow_fallback = allow;
        self
    }

    /// Whether to look for the kernel's helper. A sandbox may forbid its `prctl`.
    pub fn use_helper(mut self, look: bool) -> Self {
        self.use_helper = look;
        self
    }

    /// Starts the library. If it has started already, this only sets the eviction rate, and fails
    /// if the library has fallen back and these options do not allow that.
    pub fn init(&self) -> Result<Backend> {
        let rate = self.eviction_rate.ok_or(Error::BadOption)?;
        if !(1..KEYS).contains(&self.max_keys) {
            return Err(Error::BadOption);
        }
        let pkey_set = ROOT.backend().is_none().then(Glibcs::find).flatten();
        let guard = Guard::acquire()?;
        let locked = match ROOT.backend() {
            None => self.start(guard, pkey_set)?,
            Some(Backend::Mprotect) if !self.allow_fallback => return Err(why_no_keys()),
            Some(_) => Locked::under(guard)?,
        };
        locked.set(&locked.live.eviction_rate, rate);
        if locked.live.sealed.get() == 0 {
            seal(&locked)?;
        }
        Ok(locked.backend)
    }

    fn start(&self, guard: Guard, pkey_set: Option<Glibcs>) -> Result<Locked> {
        ROOT.max_keys.store(self.max_keys as u32, Relaxed);
        ROOT.secret
            .store(RandomState::new().hash_one(0) | 1, Relaxed);
        let page = Pages::allocate(PAGE)?;
        let (backend, first_key) = self.choose_backend(page, pkey_set).inspect_err(|_| {
            // SAFETY: Without a backend, nothing looks at it.
            let _ = unsafe { page.unmap() };
        })?;
        hooks::install()?;
        ROOT.set_backend(backend);
        let locked = Locked::under(guard)?;
        if let Some(key) = first_key {
            sync::free_key(&locked, key);
        }
        Ok(locked)
    }

    /// Also returns the first key for groups, so that other code cannot leave us with none.
    fn choose_backend(
        &self,
        page: Pages,
        pkey_set: Option<Glibcs>,
    ) -> Result<(Backend, Option<Key>)> {
        // SAFETY: The page is new, and is unmapped only if no backend is chosen.
        let live = unsafe {
            ROOT.set_metadata(page, Key::DEFAULT);
            Live::get()
        };
        if has_keys() {
            kernel_keys::let_linux_take_its_key();
        }
        if let Ok(key) = sys::allocate_key() {
            let attach = || {
                page.protect(libc::PROT_READ, None)
                    .and_then(|()| sync::attach(live))
            };
            let can_use_helper = || helper::is_present() && pkey_set.is_none_or(Glibcs::displace);
            if self.use_helper && can_use_helper() && attach().is_ok() {
                return Ok((Backend::Helper, Some(key)));
            }
            page.protect(libc::PROT_READ | libc::PROT_WRITE, None)?;
            if let Ok(metadata_key) = sys::allocate_key() {
                ROOT.pkru_offset
                    .store(__cpuid_count(0xd, 9).ebx as usize, Relaxed);
                pkey_set.inspect(|it| it.remember());
                // SAFETY: The page is still zeroed, and stays mapped as a backend is chosen.
                unsafe { ROOT.set_metadata(page, metadata_key) };
                Change::new(metadata_key, Rights::Read).apply();
                return Ok((Backend::Signals, Some(key)));
            }
            sys::free_key(key);
        }
        match self.allow_fallback {
            true => Ok((Backend::Mprotect, None)),
            false => Err(why_no_keys()),
        }
    }
}

/// Protects the first metadata. If this fails, the next call to `init` tries again.
fn seal(locked: &Locked) -> Result<()> {
    let start = std::ptr::from_ref(locked.live) as usize;
    locked.seal(Pages { start, len: PAGE })?;
    ROOT.page().protect(libc::PROT_READ, None)?;
    sync::close_metadata(locked)?;
    locked.set(&locked.live.sealed, 1);
    Ok(())
}

fn has_keys() -> bool {
    const OSPKE: u32 = 1 << 4;
    __cpuid_count(0, 0).eax >= 7 && __cpuid_count(7, 0).ecx & OSPKE != 0
}

/// `pkey_alloc` gives the same error for both.
fn why_no_keys() -> Error {
    match has_keys() {
        true => Error::NoKeys,
        false => Error::Unsupported,
    }
}

/// Starts the library with the default [`Options`].
pub fn init() -> Result<Backend> {
    Options::new().init()
}

/// The library at one moment.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Status {
    /// How it enforces protections.
    pub backend: Backend,
    /// The hardware keys that it has taken for groups.
    pub keys: usize,
    /// The groups that exist.
    pub groups: usize,
    /// How often a group has lost its key to another.
    pub evictions: u64,
    /// The size of the protected metadata, the heaps' bitmaps included.
    pub metadata_bytes: usize,
}

/// Describes the library, once it has started.
pub fn status() -> Result<Status> {
    let locked = Locked::acquire()?;
    let live = locked.live;
    Ok(Status {
        backend: locked.backend,
        keys: live.keys().count(),
        groups: live.groups.count(),
        evictions: cache::EVICTIONS.load(Relaxed),
        metadata_bytes: 2 * PAGE + live.groups.bytes() + live.heaps.bytes(&locked),
    })
}
