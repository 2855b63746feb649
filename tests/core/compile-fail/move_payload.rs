// SPDX-License-Identifier: GPL-2.0

//! A payload cannot leave the object that has its items.

use kernel::ironheap::{impl_has_payload, CacheBox, Payload};
use kernel::prelude::*;

/// Its field is not pinned, so it could be replaced.
#[pin_data]
pub struct Loose {
    text: Payload<u8>,
}

impl_has_payload!(Loose, text: Payload<u8>); //~ ERROR E0277

/// Takes the payload out.
pub fn take(object: &mut Pin<CacheBox<Payload<u8>>>) -> Payload<u8> {
    core::mem::take(&mut **object) //~ ERROR E0596
}
