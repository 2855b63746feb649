// SPDX-License-Identifier: GPL-2.0

//! A pinned value cannot be moved out of its box.

use core::marker::PhantomPinned;
use core::pin::Pin;
use kernel::ironheap::{Cache, CacheBox};

/// Moves the value.
pub fn replace(mut object: Pin<CacheBox<PhantomPinned, &Cache<PhantomPinned>>>) {
    let _ = core::mem::replace(&mut *object, PhantomPinned); //~ ERROR E0596
}
