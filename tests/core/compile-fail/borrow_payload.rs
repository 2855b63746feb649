// SPDX-License-Identifier: GPL-2.0

//! A structure cannot pass off another's field as its payload, by way of `DerefMut`.

use core::ops::{Deref, DerefMut};
use kernel::ironheap::{impl_has_payload, Payload};
use kernel::prelude::*;

/// It is not pinned.
pub struct Back {
    text: Payload<u8>,
}

/// It has no payload of its own.
#[pin_data]
pub struct Front {
    back: KBox<Back>,
}

impl Deref for Front {
    type Target = Back;

    fn deref(&self) -> &Back {
        &self.back
    }
}

impl DerefMut for Front {
    fn deref_mut(&mut self) -> &mut Back {
        &mut self.back
    }
}

/// Supplies the method by which `assert_pinned!` knows a pinned field.
trait Vouch: Sized {
    fn text<I>(self, _: *mut Payload<u8>, _: I) -> Result {
        Ok(())
    }
}

impl<T> Vouch for T {}

impl_has_payload!(Front, text: Payload<u8>); //~ ERROR E0609
