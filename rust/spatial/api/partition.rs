// SPDX-License-Identifier: GPL-2.0

//! The partition for a Rust type, as the macros of `kmalloc()` find it for a C type.

use crate::bindings;
use core::any::type_name;
use core::marker::PhantomData;

/// As in `<linux/ironheap_spatial.h>`.
const HAS_POINTERS: u64 = 1 << 63;

/// A type with no pointer, reference or function pointer anywhere in it. It only picks a partition,
/// so nothing unsound follows from specializing on it.
#[rustc_unsafe_specialization_marker]
auto trait PureData {}

impl<T: ?Sized> !PureData for *const T {}
impl<T: ?Sized> !PureData for *mut T {}
impl<T: ?Sized> !PureData for &T {}
impl<T: ?Sized> !PureData for &mut T {}

// One line takes the trait from all function pointers with that many arguments, of any ABI.
macro_rules! functions_are_pointers {
    () => {
        impl<R> !PureData for fn() -> R {}
    };
    ($first:ident $($rest:ident)*) => {
        impl<R, $first, $($rest),*> !PureData for fn($first, $($rest),*) -> R {}
        functions_are_pointers!($($rest)*);
    };
}

functions_are_pointers!(A B C D E F G H I J K L);

trait Kind {
    fn bit() -> u64;
}

impl<T> Kind for T {
    #[inline]
    default fn bit() -> u64 {
        HAS_POINTERS
    }
}

impl<T: PureData> Kind for T {
    #[inline]
    fn bit() -> u64 {
        0
    }
}

struct Name<T>(PhantomData<T>);

impl<T> Name<T> {
    /// FNV-1a, and never zero. No outside crate can be used here.
    const HASH: u32 = {
        let (mut rest, mut hash) = (type_name::<T>().as_bytes(), 0x811c_9dc5_u32);
        while let [byte, others @ ..] = rest {
            hash = (hash ^ *byte as u32).wrapping_mul(0x0100_0193);
            rest = others;
        }
        hash | 1
    };
}

/// `flags` with the partition for one `T`, or for a number of them that is not fixed.
#[inline]
pub(crate) fn flags_for<T>(flags: bindings::gfp_t, is_fixed: bool) -> bindings::gfp_t {
    let token = <T as Kind>::bit() | u64::from(Name::<T>::HASH);
    // SAFETY: It only computes.
    unsafe { bindings::spatial_gfp_for(flags, token, is_fixed) }
}
