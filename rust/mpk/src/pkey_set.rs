// SPDX-License-Identifier: MIT OR Apache-2.0

//! `pkey_set`. glibc's reads PKRU and writes it back later, which would undo a change that reaches
//! the thread in between.
//!
//! Ours takes its place only where the dynamic linker finds it first. Elsewhere a signal updates
//! glibc's registers, or, as the kernel's helper cannot do that, its callers are rebound to ours.

mod rebind;

use crate::metadata::ROOT;
use crate::pkru::{self, Change, Key, KEYS};
use crate::sys;
use libc::{c_char, c_int, c_uint, c_void, Dl_info, Elf64_Sym};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

/// The low bit of each key's two.
const LOW_BITS: u32 = 0x5555_5555;

/// Unlike `pkey_set`, this name cannot lead to another object's function. If it were inlined, the
/// two would be the same code, and the compiler would merge them.
#[inline(never)]
extern "C" fn set_restartably(key: c_int, rights: c_uint) -> c_int {
    if !(0..KEYS as c_int).contains(&key) || rights > 3 {
        sys::set_errno(libc::EINVAL);
        return -1;
    }
    Change::raw(Key::decode(key as usize), rights).apply();
    0
}

#[no_mangle]
unsafe extern "C" fn pkey_set(key: c_int, rights: c_uint) -> c_int {
    set_restartably(key, rights)
}

/// glibc's function.
#[derive(Clone, Copy)]
pub(crate) struct Glibcs {
    address: usize,
    size: usize,
    symbol: *const Elf64_Sym,
    /// Whether the program's lookups find it.
    wins: bool,
}

/// The object and the dynamic symbol that `address` is in.
fn locate(address: *const c_void) -> Option<(Dl_info, Option<&'static Elf64_Sym>)> {
    const RTLD_DL_SYMENT: c_int = 1;

    let (mut object, mut symbol) = (MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: It fills both if it succeeds. We ask only about objects that stay loaded.
    unsafe {
        (libc::dladdr1(address, object.as_mut_ptr(), &mut symbol, RTLD_DL_SYMENT) != 0)
            .then(|| (object.assume_init(), symbol.cast::<Elf64_Sym>().as_ref()))
    }
}

/// Keeps an object loaded for good, and returns its handle. A null name is the program's.
///
/// # Safety
///
/// Any other name ends with a zero.
unsafe fn pin_object(name: *const c_char) -> Option<*mut c_void> {
    type Open = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;

    // SAFETY: `dlopen` has that type, and with these flags loads nothing.
    let handle = unsafe {
        // By name, as a reference would make the linker warn about each static program.
        let open = libc::dlsym(libc::RTLD_DEFAULT, c"dlopen".as_ptr());
        let open = std::mem::transmute::<*mut c_void, Option<Open>>(open)?;
        open(
            name,
            libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE,
        )
    };
    (!handle.is_null()).then_some(handle)
}

impl Glibcs {
    /// A static program has none. This takes the dynamic linker's lock, under which a constructor
    /// may wait for ours.
    pub(crate) fn find() -> Option<Self> {
        // SAFETY: The names are null or end with zeros, and the handles stay valid.
        let [glibcs, first] = [c"libc.so.6".as_ptr(), std::ptr::null()]
            .map(|name| unsafe { Some(libc::dlsym(pin_object(name)?, c"pkey_set".as_ptr())) });
        let symbol = locate(glibcs?)?.1?;
        // A program that is not position-independent may answer with a stub that leads on.
        let is_stub = locate(first?)?.1.is_none_or(|it| it.st_shndx == 0);
        if let Some((own, _)) = locate(set_restartably as *const c_void) {
            // SAFETY: The name is glibc's string. Its symbol may come to lead into this object.
            unsafe { pin_object(own.dli_fname) };
        }
        Some(Self {
            address: glibcs? as usize,
            size: symbol.st_size as usize,
            symbol,
            wins: first == glibcs || is_stub,
        })
    }

    /// For signal handlers. Only before the library has started.
    pub(crate) fn remember(self) {
        ROOT.glibcs_pkey_set[0].store(self.address, Relaxed);
        ROOT.glibcs_pkey_set[1].store(self.size, Relaxed);
    }

    /// Makes the program call ours, and says whether it will.
    pub(crate) fn displace(self) -> bool {
        if !self.wins {
            return true;
        }
        // With every key open, a page that cannot be written is known to be read-only.
        let (mask, bits) = (!0, pkru::read());
        Change { mask, bits: 0 }.apply();
        let rebound = rebind::rebind(self.symbol, self.address, set_restartably as *const () as _);
        Change { mask, bits }.apply();
        rebound
    }
}

pub(crate) fn is_glibcs_code(ip: usize) -> bool {
    let [address, size] = &ROOT.glibcs_pkey_set;
    ip.wrapping_sub(address.load(Relaxed)) < size.load(Relaxed)
}

/// Whether a copy of `pkru` cannot be mistaken for the function's other values. Of their pairs of
/// bits, three at most are 01 or 10.
pub(crate) fn is_recognisable(pkru: u32) -> bool {
    ((pkru ^ pkru >> 1) & LOW_BITS).count_ones() > 4
}

/// Whether they differ in one key at most.
pub(crate) fn is_copy_of(pkru: u32, value: u32) -> bool {
    let difference = pkru ^ value;
    ((difference | difference >> 1) & LOW_BITS).count_ones() <= 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_mask_or_argument_passes_for_a_recognisable_pkru() {
        for (key, rights) in (0..16).flat_map(|key| (0..4).map(move |rights| (key, rights))) {
            let bits: u32 = rights << (2 * key);
            for value in [key, 2 * key, rights, bits, !bits] {
                let near = (0..16).flat_map(|it| (0..4).map(move |flip| value ^ flip << (2 * it)));
                for pkru in near {
                    assert!(is_copy_of(pkru, value) && !is_recognisable(pkru));
                }
            }
        }
    }
}
