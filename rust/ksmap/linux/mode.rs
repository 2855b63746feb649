// SPDX-License-Identifier: GPL-2.0

//! The mode in force.

use crate::glue;
use core::ffi::c_char;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
use ironheap_ksmap::Mode;
use ironheap_linux::export;
use ironheap_linux::text::CText;

const DEFAULT: Mode = if cfg!(CONFIG_IRONHEAP_KSMAP_DEFAULT_OFF) {
    Mode::Off
} else if cfg!(CONFIG_IRONHEAP_KSMAP_DEFAULT_ALL) {
    Mode::All
} else {
    Mode::Cred
};

#[link_section = ".data..ro_after_init"]
static MODE: AtomicU8 = AtomicU8::new(DEFAULT as u8);

#[inline(always)]
pub(crate) fn mode() -> Mode {
    match MODE.load(Relaxed) {
        mode if mode == Mode::All as u8 => Mode::All,
        mode if mode == Mode::Cred as u8 => Mode::Cred,
        _ => Mode::Off,
    }
}

/// Whether the metadata of ordinary caches, and of the other layers, is protected.
#[inline(always)]
pub(crate) fn protects_all() -> bool {
    MODE.load(Relaxed) == Mode::All as u8
}

export!(
    /// Says whether `name` is a mode.
    ///
    /// # Safety
    ///
    /// No layer has started.
    unsafe fn ironheap_ksmap_set_mode(name: CText<'_>) -> bool {
        Mode::from_name(name.as_c_str())
            .map(|mode| MODE.store(mode as u8, Relaxed))
            .is_some()
    }

    fn ironheap_ksmap_mode() -> *const c_char {
        mode().name().as_ptr()
    }
);
