// SPDX-License-Identifier: MIT OR Apache-2.0

//! Taking keys from Linux, so that it and the rest of the program are not left without.

use crate::pkru::Key;
use crate::sys::{self, Pages, Source, PAGE};

/// The keys that are left for other callers of `pkey_alloc`.
const SPARE_KEYS: usize = 3;

/// Linux takes a key at the first mapping that has `PROT_EXEC` alone, and keeps it. If it finds
/// none, such memory is readable, and the program is not told.
pub(crate) fn let_linux_take_its_key() {
    let page = Pages::map(PAGE, libc::PROT_EXEC, Source::ANONYMOUS).or_else(|_| {
        // Unlike `mmap`, `mprotect` takes the key before a security module can refuse.
        Pages::allocate(PAGE).inspect(|page| _ = page.protect(libc::PROT_EXEC, None))
    });
    if let Ok(page) = page {
        // SAFETY: Nobody has seen it.
        let _ = unsafe { page.unmap() };
    }
}

/// A new key, and whether it is one of the spare ones.
#[cold]
pub(crate) fn take() -> Option<(Key, bool)> {
    let key = sys::allocate_key().ok()?;
    // Linux has no call that counts them.
    let spare = [(); SPARE_KEYS].map(|()| sys::allocate_key().ok());
    spare.into_iter().flatten().for_each(sys::free_key);
    Some((key, spare.contains(&None)))
}
