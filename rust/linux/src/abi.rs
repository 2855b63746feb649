// SPDX-License-Identifier: GPL-2.0

//! Calls between C and Rust.
//!
//! A `glue.h` declares each function once, whichever language defines it. The C compiler checks C's
//! calls and definitions against that line. [`glue!`](crate::glue!) gives Rust its calls, and
//! [`export!`](crate::export!) checks its definitions.

use core::ffi::{c_ulong, c_void};
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use ironheap_base::Address;

/// Declares the module `glue`, with what bindgen has made of that folder's `glue.h`.
#[macro_export]
macro_rules! glue {
    ($folder:literal $(, $shared:path)?) => {
        /// What `glue.h` declares.
        #[allow(clippy::all, dead_code, improper_ctypes, missing_docs)]
        #[allow(non_camel_case_types, non_upper_case_globals, unreachable_pub, unused_imports)]
        pub mod glue {
            pub use kernel::bindings::gfp_t;
            use kernel::bindings::*;
            $(use $shared::{*};)?

            include!(concat!(env!("IRONHEAP_GLUE"), "_", $folder, ".rs"));
        }
    };
}

/// Defines functions for C to call. Each must be in the `glue` that is in scope, with arguments and
/// a result that its own [stand for](StandsFor).
///
/// A reference among the arguments is a pointer that C promises to be valid. An [`Address`] is a
/// pointer that may be anything.
#[macro_export]
macro_rules! export {
    () => {};
    (
        $(#[$attribute:meta])*
        fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block
        $($rest:tt)*
    ) => {
        $(#[$attribute])*
        #[no_mangle]
        extern "C" fn $name($($argument: $type),*) $(-> $result)? $body

        $crate::export!(@check $name($($argument: $type),*) $($result)?);
        $crate::export!($($rest)*);
    };
    (
        $(#[$attribute:meta])*
        unsafe fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block
        $($rest:tt)*
    ) => {
        $(#[$attribute])*
        #[no_mangle]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? $body

        $crate::export!(@check $name($($argument: $type),*) $($result)?);
        $crate::export!($($rest)*);
    };
    (@check $name:ident($($argument:ident: $type:ty),*) $($result:ty)?) => {
        const _: fn() = || {
            // SAFETY: The closure is only type-checked, and is never called.
            let result = unsafe { glue::$name($($crate::abi::as_in_c::<$type, _>()),*) };
            #[allow(unused_parens)]
            $crate::abi::as_in_rust::<($($result)?), _>(result);
        };
    };
}

#[doc(hidden)]
pub fn as_in_c<Rust: StandsFor<C>, C>() -> C {
    unreachable!()
}

#[doc(hidden)]
pub fn as_in_rust<Rust: StandsFor<C>, C>(_: C) {}

/// A type that may take the place of `C` among a function's arguments, or as its result.
///
/// # Safety
///
/// The two are passed in the same way.
pub unsafe trait StandsFor<C> {}

/// A type that a pointer to `C` may lead to.
///
/// # Safety
///
/// The two have the same layout, or C never looks into a `C`.
pub unsafe trait Mirrors<C> {}

// SAFETY: They are the same type.
unsafe impl<T> StandsFor<T> for T {}
// SAFETY: Both are one word, as are all pairs below.
unsafe impl StandsFor<c_ulong> for usize {}
// SAFETY: One word.
unsafe impl StandsFor<c_ulong> for Address {}
// SAFETY: One word.
unsafe impl<C> StandsFor<*const C> for Address {}
// SAFETY: One word.
unsafe impl<C> StandsFor<*mut C> for Address {}
// SAFETY: One word.
unsafe impl<T: Mirrors<C>, C> StandsFor<*const C> for &T {}
// SAFETY: One word.
unsafe impl<T: Mirrors<C>, C> StandsFor<*mut C> for &T {}
// SAFETY: One word.
unsafe impl<T: Mirrors<C>, C> StandsFor<*mut C> for &mut T {}
// SAFETY: One word.
unsafe impl<T: Mirrors<C>, C> StandsFor<*mut C> for NonNull<T> {}
// SAFETY: One word, with null for `None`.
unsafe impl<T: Mirrors<C>, C> StandsFor<*mut C> for Option<NonNull<T>> {}

// SAFETY: They are the same type.
unsafe impl<T> Mirrors<T> for T {}
// SAFETY: `MaybeUninit` is transparent.
unsafe impl<T> Mirrors<T> for MaybeUninit<T> {}
// SAFETY: Both stand for memory of any type.
unsafe impl Mirrors<c_void> for u8 {}
// SAFETY: Both are one word.
unsafe impl<C> Mirrors<*mut C> for Address {}

/// An address as C wants it.
#[inline(always)]
pub fn pointer(address: Address) -> *mut c_void {
    address.0 as *mut c_void
}
