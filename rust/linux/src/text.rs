// SPDX-License-Identifier: GPL-2.0

//! Strings that C passes to an entry point.

use crate::abi::StandsFor;
use core::ffi::{c_char, CStr};
use core::marker::PhantomData;
use core::ptr::NonNull;

/// A `const char *` argument, which `&CStr` cannot stand for. Only C makes one. One that may be
/// null is an `Option`.
///
/// # Invariants
///
/// It leads to a string that stays as it is for `'a`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CText<'a>(NonNull<c_char>, PhantomData<&'a CStr>);

// SAFETY: It is transparent.
unsafe impl StandsFor<*const c_char> for CText<'_> {}
// SAFETY: It is transparent, with null for `None`.
unsafe impl StandsFor<*const c_char> for Option<CText<'_>> {}

impl<'a> CText<'a> {
    /// The string.
    pub fn as_c_str(self) -> &'a CStr {
        // SAFETY: By the type's invariants.
        unsafe { CStr::from_ptr(self.0.as_ptr()) }
    }

    /// The string without its last zero.
    pub fn to_bytes(self) -> &'a [u8] {
        self.as_c_str().to_bytes()
    }
}
