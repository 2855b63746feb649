// SPDX-License-Identifier: GPL-2.0

//! Violations: counting them, reporting them, and choosing what follows.

use crate::glue::{self, ironheap_sequel};
use crate::heap::{with_cache, with_heap};
use crate::platform::{pointer, Owner};
use crate::text::CText;
use core::ffi::{c_char, c_uint, c_ulong};
use core::fmt::{self, Write};
use core::ptr;
use core::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};
use ironheap_base::{Address, Mistake, Name, Response, Violation, ViolationKind};

const KINDS: usize = ViolationKind::ALL.len();
const _: () = assert!(KINDS == glue::IRONHEAP_VIOLATION_KINDS as usize);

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
pub(crate) fn report(violation: &Violation, caller: c_ulong, blocked: bool) {
    respond(violation, caller, blocked, response())
}

/// The same for damage that the allocator came upon. It may hold locks, so the task must go on.
pub(crate) fn report_damage(violation: &Violation, caller: c_ulong) {
    let response = match response() {
        Response::Oops => Response::Warn,
        other => other,
    };
    respond(violation, caller, false, response)
}

fn respond(violation: &Violation, caller: c_ulong, blocked: bool, response: Response) {
    COUNTS[violation.kind() as usize].fetch_add(1, Relaxed);
    let (line, address) = (Line::of(violation), pointer(violation.address));
    let cache = Line::of(violation.cache.unwrap_or(Name::new(b"")));
    let kind = violation.kind().counter_name().as_ptr();
    // SAFETY: All three texts end in a zero byte.
    unsafe { glue::ironheap_trace_violation(kind, cache.as_ptr(), line.as_ptr(), address, caller) };

    let sequel: ironheap_sequel = match response {
        Response::Panic => glue::IRONHEAP_PANIC,
        _ if blocked => glue::IRONHEAP_NOTHING,
        Response::Oops => glue::IRONHEAP_OOPS,
        // SAFETY: It can be called in any context.
        Response::Warn if unsafe { glue::ironheap_rate_limit_allows() } => glue::IRONHEAP_BACKTRACE,
        Response::Warn => return,
    };
    // SAFETY: The text ends in a zero byte. An oops drops nothing, so what is locked stays locked.
    unsafe { glue::ironheap_log_violation(line.as_ptr(), address, caller, sequel) }
}

/// A mistake made with `address`, in the name of the cache that it is in.
#[cfg(any(CONFIG_IRONHEAP_KSMAP, CONFIG_IRONHEAP_LISTS))]
fn violation_at(mistake: Mistake, address: Address) -> Violation {
    Violation {
        mistake,
        address,
        cache: crate::heap::with_heap_at!(address, |heap| heap.cache_name_at(address)),
    }
}

#[cfg(any(CONFIG_IRONHEAP_KSMAP, CONFIG_IRONHEAP_LISTS))]
#[cold]
pub(crate) fn report_at(mistake: Mistake, address: Address, caller: c_ulong) {
    report(&violation_at(mistake, address), caller, false)
}

/// [`report_at`] for a caller that would do harm if it went on. It does not return.
#[cfg(any(CONFIG_IRONHEAP_KSMAP, CONFIG_IRONHEAP_LISTS))]
#[cold]
pub(crate) fn report_and_oops_at(mistake: Mistake, address: Address, caller: c_ulong) {
    let response = match response() {
        Response::Warn => Response::Oops,
        other => other,
    };
    respond(&violation_at(mistake, address), caller, false, response)
}

/// [`report_at`] for a caller that goes on to oops.
#[cfg(CONFIG_IRONHEAP_KSMAP)]
#[cold]
pub(crate) fn report_fatal_at(mistake: Mistake, address: Address, caller: c_ulong) {
    report(&violation_at(mistake, address), caller, true)
}

fn name_of(owner: Owner) -> Name {
    with_cache!(owner, |_, cache| cache.name())
}

#[no_mangle]
extern "C" fn ironheap_report_refused_free(
    expected: Option<Owner>,
    object: Address,
    caller: c_ulong,
) {
    if with_heap!(|heap| heap.is_leaked(object)) {
        return;
    }
    let violation = match expected {
        Some(owner) => with_cache!(owner, |heap, cache| heap
            .explain_refusal(object, Some(cache))),
        None => with_heap!(|heap| heap.explain_refusal(object, None)),
    };
    #[cfg(CONFIG_IRONHEAP_TEMPORAL)]
    let violation = crate::temporal::explain_stale_free(object).unwrap_or(violation);
    report(&violation, caller, false)
}

/// For an object that is not in the heap: one of KFENCE's.
#[no_mangle]
extern "C" fn ironheap_report_wrong_cache(
    expected: Owner,
    actual: Owner,
    address: Address,
    caller: c_ulong,
) {
    let violation = Violation {
        mistake: Mistake::WrongCacheFree {
            actual: name_of(actual),
        },
        address,
        cache: Some(name_of(expected)),
    };
    report(&violation, caller, false)
}

/// For an address `offset` bytes into one of KFENCE's objects, which is free if that is 0.
#[no_mangle]
extern "C" fn ironheap_report_sampled_free(
    cache: Owner,
    address: Address,
    offset: usize,
    caller: c_ulong,
) {
    let violation = Violation {
        mistake: match offset {
            0 => Mistake::DoubleFree,
            _ => Mistake::InteriorFree { offset },
        },
        address,
        cache: Some(name_of(cache)),
    };
    report(&violation, caller, false)
}

#[no_mangle]
extern "C" fn ironheap_report_user_copy(
    cache: Option<Owner>,
    address: Address,
    offset: usize,
    length: usize,
    caller: c_ulong,
) {
    let violation = Violation {
        mistake: Mistake::UsercopyOverrun { offset, length },
        address,
        cache: cache.map(name_of),
    };
    report(&violation, caller, true)
}

/// Says whether `name` is a response.
///
/// # Safety
///
/// The kernel is still booting.
#[no_mangle]
unsafe extern "C" fn ironheap_set_response(name: CText<'_>) -> bool {
    let response = Response::from_name(name.as_c_str());
    response
        .map(|response| RESPONSE.store(response as u8, Relaxed))
        .is_some()
}

#[no_mangle]
extern "C" fn ironheap_response_name() -> *const c_char {
    response().name().as_ptr()
}

/// Null if there is no such kind.
#[no_mangle]
extern "C" fn ironheap_violation_name(kind: c_uint) -> *const c_char {
    ViolationKind::ALL
        .get(kind as usize)
        .map_or(ptr::null(), |kind| kind.counter_name().as_ptr())
}

#[no_mangle]
extern "C" fn ironheap_violation_count(kind: c_uint) -> c_ulong {
    COUNTS
        .get(kind as usize)
        .map_or(0, |count| count.load(Relaxed) as c_ulong)
}
