// SPDX-License-Identifier: GPL-2.0

//! Lets the last share of a cache go where nothing may sleep.

use core::ptr;
use kernel::ironheap::{Cache, CacheBox};
use kernel::prelude::*;
use kernel::str::CStr;
use kernel::sync::{new_spinlock, Arc};
use kernel::{bindings, c_str, stack_pin_init};

module! {
    type: Dropper,
    name: "dropper",
    description: "Drops typed caches in atomic context",
    license: "GPL",
}

type LastBox = CacheBox<u64, Arc<Cache<u64>>>;

fn last_box(name: &CStr) -> Result<LastBox> {
    let cache = Arc::new(Cache::new(name)?, GFP_KERNEL)?;
    Ok(CacheBox::new(cache, 7, GFP_KERNEL)?)
}

#[repr(C)]
struct Deferred {
    head: bindings::callback_head,
    _last: LastBox,
}

/// # Safety
///
/// `head` begins a [`Deferred`] that was leaked from a `KBox`, and is not used again.
unsafe extern "C" fn drop_deferred(head: *mut bindings::callback_head) {
    // SAFETY: That is the function's condition.
    drop(unsafe { KBox::from_raw(head.cast::<Deferred>()) });
}

struct Dropper {
    _until_unloaded: LastBox,
}

impl kernel::Module for Dropper {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        stack_pin_init!(let locked = new_spinlock!(Some(last_box(c_str!("dropper"))?)));
        *locked.lock() = None;

        // Each has the name of the one before, which must be gone by then.
        let deferred = Deferred {
            head: Default::default(),
            _last: last_box(c_str!("dropper"))?,
        };
        let deferred = KBox::leak(KBox::new(deferred, GFP_KERNEL)?);
        // SAFETY: The callback gets the only pointer, and has run before the module can go.
        unsafe {
            bindings::call_rcu(ptr::from_mut(deferred).cast(), Some(drop_deferred));
            bindings::rcu_barrier();
        }
        Ok(Self {
            _until_unloaded: last_box(c_str!("dropper"))?,
        })
    }
}
