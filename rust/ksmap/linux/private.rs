// SPDX-License-Identifier: GPL-2.0

//! What the layer sets up as Linux makes its cache of credentials: caches that only the layer may
//! write to, and the secrets.

use crate::glue;
use crate::heap::ProtectedCache;
use crate::platform::give_record_pool_to;
use crate::started::Started;
use core::ffi::c_ulong;
use core::ptr;
use ironheap_ksmap::Secrets;
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::export;
use ironheap_linux::kmem_cache::KmemCache;

pub(crate) struct Caches {
    pub(crate) creds: &'static ProtectedCache,
    pub(crate) records: &'static ProtectedCache,
    pub(crate) contexts: &'static ProtectedCache,
}

#[link_section = ".data..ro_after_init"]
static CACHES: SetAtBoot<Option<Caches>> = SetAtBoot::new(None);

/// Nothing is sealed until these have been replaced.
#[link_section = ".data..ro_after_init"]
static SECRETS: SetAtBoot<Secrets> = SetAtBoot::new(Secrets::new([0; 3]));

#[inline(always)]
pub(crate) fn caches() -> Option<&'static Caches> {
    CACHES.get().as_ref()
}

#[inline(always)]
pub(crate) fn secrets() -> &'static Secrets {
    SECRETS.get()
}

pub(crate) fn owns(cache: &ProtectedCache) -> bool {
    let all = |it: &Caches| [it.creds, it.records, it.contexts];
    caches().is_some_and(|it| all(it).into_iter().any(|ours| ptr::eq(cache, ours)))
}

export!(
    /// # Safety
    ///
    /// It is called once, after the layer has started and while one CPU runs. The caches are
    /// protected and unused. Their objects fit a `struct ksmap_cred`, a `struct ksmap_record` with
    /// that size and alignment, and `IRONHEAP_KSMAP_CONTEXTS_BYTES`. `secrets` has three words.
    unsafe fn ironheap_ksmap_adopt_caches(
        creds: KmemCache,
        records: KmemCache,
        contexts: KmemCache,
        secrets: *const c_ulong,
    ) {
        // SAFETY: The layer has started. Nothing else runs, and there are no credentials yet.
        unsafe {
            let heap = Started::assume().protected();
            give_record_pool_to(records);
            CACHES.set(Some(Caches {
                creds: heap.cache(creds),
                records: heap.cache(records),
                contexts: heap.cache(contexts),
            }));
            SECRETS.set(Secrets::new(secrets.cast::<[usize; 3]>().read()))
        }
    }
);
