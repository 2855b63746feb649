// SPDX-License-Identifier: GPL-2.0

//! The boot arguments, and what follows from them.

use crate::glue::{self, ironheap_method, ironheap_obstacles};
use crate::worker::PACER;
use core::ffi::{c_char, CStr};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::export;
use ironheap_linux::glue::ironheap_cache_spec;
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_linux::text::CText;
use ironheap_slab::CacheSpec;
use ironheap_temporal::{Exemptions, Layout, Method, Obstacles, Setting};

const _: () = assert!(Method::FIRST_PKU_KEY as u32 == glue::IRONHEAP_FIRST_PKU_KEY);

const DEFAULT_SETTING: Setting = if cfg!(CONFIG_IRONHEAP_TEMPORAL_DEFAULT_OFF) {
    Setting::Off
} else if cfg!(CONFIG_IRONHEAP_TEMPORAL_DEFAULT_PKU) {
    Setting::Only(Method::Pku)
} else if cfg!(CONFIG_IRONHEAP_TEMPORAL_DEFAULT_PKS) {
    Setting::Only(Method::Pks)
} else if cfg!(CONFIG_IRONHEAP_TEMPORAL_DEFAULT_UNMAP) {
    Setting::Only(Method::Unmap)
} else {
    Setting::Auto
};

/// What was asked for, and from the layer's start on, what is in force.
#[link_section = ".data..ro_after_init"]
static SETTING: SetAtBoot<Setting> = SetAtBoot::new(DEFAULT_SETTING);

/// Records the method that is in force, and returns it.
///
/// # Safety
///
/// The kernel is booting on one CPU.
pub(crate) unsafe fn settle(method: ironheap_method) -> Option<Method> {
    let method = match method {
        glue::IRONHEAP_METHOD_UNMAP => Some(Method::Unmap),
        glue::IRONHEAP_METHOD_PKU => Some(Method::Pku),
        glue::IRONHEAP_METHOD_PKS => Some(Method::Pks),
        _ => None,
    };
    // SAFETY: Each reader copies the value at once, and none is running.
    unsafe { SETTING.set(method.map_or(Setting::Off, Setting::Only)) };
    method
}

fn with_exemptions<R>(work: impl FnOnce(Exemptions<'_>) -> R) -> R {
    // SAFETY: It gives a string, which only the parsing of boot arguments changes.
    let names = unsafe { CStr::from_ptr(glue::ironheap_exempt_caches()) };
    work(Exemptions(names.to_bytes()))
}

/// The layer's say in a new cache.
pub fn adjust(asked: &ironheap_cache_spec, mut spec: CacheSpec<KmemCache>) -> CacheSpec<KmemCache> {
    if *SETTING.get() != Setting::Off {
        // `spec.name` may have been cut short.
        // SAFETY: The `struct kmem_cache` is initialised, and so has a name that lasts as long.
        let name = unsafe { CStr::from_ptr(glue::ironheap_name_of_cache(spec.owner.as_ptr())) };
        let holds_user_data = asked.flags & glue::IRONHEAP_SLAB_USER_DATA != 0;
        spec.policy =
            with_exemptions(|it| it.adjust(spec.policy, name.to_bytes(), holds_user_data));
    }
    spec
}

export!(
    /// Says whether `name` is a value of `ironheap.temporal=`.
    ///
    /// # Safety
    ///
    /// The kernel is booting on one CPU, and the heap has yet to start.
    unsafe fn ironheap_ask_for_method(name: CText<'_>) -> bool {
        let setting = Setting::from_name(name.as_c_str());
        // SAFETY: Each reader copies the value at once, and none is running.
        (setting.map(|setting| unsafe { SETTING.set(setting) })).is_some()
    }

    /// The method that can be had. If that is none though one was asked for, `why_not` becomes the
    /// obstacle.
    fn ironheap_choose_method(
        obstacles: &ironheap_obstacles,
        why_not: &mut *const c_char,
    ) -> ironheap_method {
        let reason = |text: *const c_char| (!text.is_null()).then_some(text);
        let chosen = SETTING.get().choose(Obstacles {
            to_windows: reason(obstacles.to_windows),
            to_pku: reason(obstacles.to_pku),
            to_pks: reason(obstacles.to_pks),
            to_region: reason(obstacles.to_region),
        });
        match chosen {
            Ok(Some(Method::Unmap)) => glue::IRONHEAP_METHOD_UNMAP,
            Ok(Some(Method::Pku)) => glue::IRONHEAP_METHOD_PKU,
            Ok(Some(Method::Pks)) => glue::IRONHEAP_METHOD_PKS,
            Ok(None) => glue::IRONHEAP_METHOD_NONE,
            Err(obstacle) => {
                *why_not = obstacle;
                glue::IRONHEAP_METHOD_NONE
            }
        }
    }

    /// Its name, or "off".
    fn ironheap_temporal_method() -> *const c_char {
        SETTING.get().name().as_ptr()
    }

    fn ironheap_size_windows(ram_end: usize, has_five_levels: bool) -> usize {
        Layout::bytes_for(ram_end, has_five_levels)
    }

    /// `limit` is 0 if the user has not chosen one.
    fn ironheap_set_quarantine_limit(limit: usize) {
        PACER.choose_quarantine(limit)
    }

    fn ironheap_is_exempt(cache: Option<CText<'_>>) -> bool {
        cache.is_some_and(|name| with_exemptions(|it| it.contains(name.to_bytes())))
    }
);
