// SPDX-License-Identifier: GPL-2.0

//! Violations: counting them, reporting them, and choosing what follows.

use crate::abi::pointer;
use crate::glue::{self, ironheap_action, ironheap_track};
use crate::services::services;
use crate::text::CText;
use core::ffi::{c_char, c_uint, c_ulong, CStr};
use core::fmt::{self, Write};
use core::ptr;
use core::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};
use ironheap_base::{Address, Mistake, Name, Response, Violation};

const KINDS: usize = glue::IRONHEAP_VIOLATION_KINDS as usize;

/// The files of `/sys/kernel/ironheap/violations/`. Every kernel has them all, so that what watches
/// them need not know its layers.
const COUNTERS: [&CStr; KINDS] = [
    c"double_free",
    c"interior_free",
    c"foreign_free",
    c"never_allocated_free",
    c"wrong_cache_free",
    c"usercopy_overrun",
    c"blocked_access",
    c"refused_write",
    c"forged_cache",
    c"forged_credentials",
    c"bad_count",
    c"changed_registers",
    c"changed_privilege",
    c"bad_list_reference",
    c"double_list_add",
    c"double_list_delete",
    c"overwritten_red_zone",
    c"overwritten_poison",
    c"corrupt_free_list",
    c"write_after_free",
    c"overwritten_canary",
    c"out_of_bounds",
];

const DEFAULT_RESPONSE: Response = if cfg!(CONFIG_IRONHEAP_ON_VIOLATION_DEFAULT_WARN) {
    Response::Warn
} else if cfg!(CONFIG_IRONHEAP_ON_VIOLATION_DEFAULT_PANIC) {
    Response::Panic
} else {
    Response::Oops
};

#[link_section = ".data..ro_after_init"]
static RESPONSE: AtomicU8 = AtomicU8::new(DEFAULT_RESPONSE as u8);

static COUNTS: [AtomicUsize; KINDS] = {
    // Each use of the constant is a counter of its own.
    #[allow(clippy::declare_interior_mutable_const)]
    const ZERO: AtomicUsize = AtomicUsize::new(0);
    [ZERO; KINDS]
};

fn response() -> Response {
    let chosen = Response::ALL.get(usize::from(RESPONSE.load(Relaxed)));
    chosen.copied().unwrap_or(DEFAULT_RESPONSE)
}

/// Text that always ends in a zero byte. What does not fit is cut off.
struct Line {
    bytes: [u8; 160],
    len: usize,
}

impl Line {
    fn of(text: impl fmt::Display) -> Self {
        let mut line = Self {
            bytes: [0; 160],
            len: 0,
        };
        // Writing to a `Line` cannot fail.
        let _ = write!(line, "{text}");
        line
    }

    fn as_ptr(&self) -> *const c_char {
        self.bytes.as_ptr().cast()
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let last = self.bytes.len() - 1;
        for (to, from) in self.bytes[..last]
            .iter_mut()
            .skip(self.len)
            .zip(text.bytes())
        {
            *to = from;
            self.len += 1;
        }
        Ok(())
    }
}

/// Counts, traces and logs a violation. If it is `blocked`, the caller goes on to oops.
pub fn report(violation: &Violation, caller: c_ulong, blocked: bool) {
    respond(violation, caller, blocked, response(), None)
}

/// The same for damage that the allocator came upon. It may hold locks, so the task must go on.
pub(crate) fn report_damage(violation: &Violation, caller: c_ulong, history: &[ironheap_track; 2]) {
    let response = match response() {
        Response::Oops => Response::Warn,
        other => other,
    };
    respond(violation, caller, false, response, Some(history))
}

/// Without a `history`, that of the violation's address is looked up.
fn respond(
    violation: &Violation,
    caller: c_ulong,
    blocked: bool,
    response: Response,
    history: Option<&[ironheap_track; 2]>,
) {
    let counter = violation.kind().counter;
    if let Some((_, count)) = COUNTERS.iter().zip(&COUNTS).find(|it| *it.0 == counter) {
        count.fetch_add(1, Relaxed);
    }
    let (line, address) = (Line::of(violation), pointer(violation.address));
    let cache = Line::of(violation.cache.unwrap_or(Name::new(b"")));
    let kind = counter.as_ptr();
    // SAFETY: All three texts end in a zero byte.
    unsafe { glue::ironheap_trace_violation(kind, cache.as_ptr(), line.as_ptr(), address, caller) };

    let action: ironheap_action = match response {
        Response::Panic => glue::IRONHEAP_PANIC,
        _ if blocked => glue::IRONHEAP_NOTHING,
        Response::Oops => glue::IRONHEAP_OOPS,
        // SAFETY: It can be called in any context.
        Response::Warn if unsafe { glue::ironheap_rate_limit_allows() } => glue::IRONHEAP_BACKTRACE,
        Response::Warn => return,
    };
    let history = history.map_or(ptr::null(), |tracks| tracks.as_ptr());
    // SAFETY: The text ends in a zero byte. An oops drops nothing, so what is locked stays locked.
    unsafe { glue::ironheap_log_violation(line.as_ptr(), address, caller, history, action) }
}

fn violation_at(mistake: Mistake, address: Address) -> Violation {
    Violation {
        mistake,
        address,
        cache: services().and_then(|heaps| heaps.cache_name_at(address)),
    }
}

/// Reports a mistake made with `address`, in the name of the cache that it is in.
#[cold]
pub fn report_at(mistake: Mistake, address: Address, caller: c_ulong) {
    report(&violation_at(mistake, address), caller, false)
}

/// [`report_at`] for a caller that would do harm if it went on. It does not return.
#[cold]
pub fn report_and_oops_at(mistake: Mistake, address: Address, caller: c_ulong) {
    let response = match response() {
        Response::Warn => Response::Oops,
        other => other,
    };
    respond(
        &violation_at(mistake, address),
        caller,
        false,
        response,
        None,
    )
}

/// [`report_at`] for a caller that goes on to oops.
#[cold]
pub fn report_fatal_at(mistake: Mistake, address: Address, caller: c_ulong) {
    report(&violation_at(mistake, address), caller, true)
}

export!(
    /// Says whether `name` is a response.
    ///
    /// # Safety
    ///
    /// The kernel is still booting.
    unsafe fn ironheap_set_response(name: CText<'_>) -> bool {
        let response = Response::from_name(name.as_c_str());
        response
            .map(|response| RESPONSE.store(response as u8, Relaxed))
            .is_some()
    }

    fn ironheap_response_name() -> *const c_char {
        response().name().as_ptr()
    }

    /// Null if there is no such kind.
    fn ironheap_violation_name(kind: c_uint) -> *const c_char {
        COUNTERS
            .get(kind as usize)
            .map_or(ptr::null(), |name| name.as_ptr())
    }

    fn ironheap_violation_count(kind: c_uint) -> usize {
        COUNTS
            .get(kind as usize)
            .map_or(0, |count| count.load(Relaxed))
    }
);
