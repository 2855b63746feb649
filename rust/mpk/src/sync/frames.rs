// SPDX-License-Identifier: MIT OR Apache-2.0

//! The copies of PKRU in signal frames, which `sigreturn` will restore.

use crate::metadata::ROOT;
use crate::pkru::{self, Change, Key};
use crate::protection::Rights;
use crate::thread;
use libc::{c_int, c_void, ucontext_t, REG_RIP};
use std::sync::atomic::Ordering::Relaxed;

// Offsets and values in an XSAVE area, from `<asm/sigcontext.h>`.
const MAGIC_OFFSET: usize = 464;
const MAGIC: u32 = 0x4650_5853;
const FEATURES_OFFSET: usize = 512;
const PKRU_FEATURE: u64 = 1 << 9;

/// A live signal frame of this thread.
pub(super) struct Frame {
    context: *mut ucontext_t,
    xsave: *mut u8,
}

impl Frame {
    /// # Safety
    ///
    /// `context` is that of a handler that is running on this thread.
    pub(super) unsafe fn new(context: *mut ucontext_t) -> Option<Self> {
        // SAFETY: Linux made the context, and any area that it points to has a legacy part.
        unsafe {
            let xsave = (*context).uc_mcontext.fpregs.cast::<u8>();
            let extended = !xsave.is_null() && *xsave.add(MAGIC_OFFSET).cast::<u32>() == MAGIC;
            extended.then_some(Self { context, xsave })
        }
    }

    fn features_and_pkru(&self) -> (*mut u64, *mut u32) {
        let at = |offset| self.xsave.wrapping_add(offset);
        (
            at(FEATURES_OFFSET).cast(),
            at(ROOT.pkru_offset.load(Relaxed)).cast(),
        )
    }

    pub(super) fn pkru(&self) -> u32 {
        let (features, pkru) = self.features_and_pkru();
        // SAFETY: With protection keys, an extended area has both. XSAVE may skip a PKRU of 0.
        unsafe {
            if *features & PKRU_FEATURE == 0 {
                return 0;
            }
            *pkru
        }
    }

    pub(super) fn update(&self, change: Change) {
        let (features, pkru) = self.features_and_pkru();
        let restartable = pkru::restartable();
        // SAFETY: As in `pkru`. That code is written to be restarted.
        unsafe {
            *pkru = change.applied_to(self.pkru());
            *features |= PKRU_FEATURE;
            let ip = &mut (*self.context).uc_mcontext.gregs[REG_RIP as usize];
            if restartable.contains(&(*ip as u64)) {
                *ip = restartable.start as i64;
            }
        }
    }
}

extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, &mut Walk) -> c_int,
        walk: &mut Walk,
    ) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, interrupted: &mut c_int) -> usize;
    fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
}

#[repr(C)]
struct Walk {
    key: u8,
    rights: Rights,
    reached_the_top: bool,
    signal_frames: usize,
    last_stack_pointer: usize,
}

extern "C" fn visit(frame: *mut c_void, walk: &mut Walk) -> c_int {
    const GO_ON: c_int = 0;
    const STOP: c_int = 4;

    let mut interrupted = 0;
    // SAFETY: The unwinder gave us `frame`.
    let (ip, stack_pointer) = unsafe {
        (
            _Unwind_GetIPInfo(frame, &mut interrupted),
            _Unwind_GetCFA(frame),
        )
    };
    if interrupted != 0 {
        // The frame before was the trampoline that calls `sigreturn`, with the context on top.
        let context = walk.last_stack_pointer as *mut ucontext_t;
        // SAFETY: The unwinder has just read `ip` from there.
        let saved = unsafe {
            let is_context = (*context).uc_mcontext.gregs[REG_RIP as usize] == ip as i64;
            is_context.then(|| Frame::new(context)).flatten()
        };
        let Some(saved) = saved else { return STOP };
        saved.update(Change::new(Key::decode(walk.key.into()), walk.rights));
        walk.signal_frames += 1;
    }
    walk.last_stack_pointer = stack_pointer;
    // A thread's first function has no return address. Code without unwind tables does.
    walk.reached_the_top = ip == 0 || is_in_start(ip);
    GO_ON
}

/// A static program has no unwind table for `_start`.
fn is_in_start(ip: usize) -> bool {
    const LENGTH: usize = 48;
    // SAFETY: It only reads what the kernel passed to the program.
    ip.wrapping_sub(unsafe { libc::getauxval(libc::AT_ENTRY) } as usize) < LENGTH
}

/// Updates every signal frame on this thread's stack, and returns their number if it is sure to
/// have found all. No other thread may change this one's rights meanwhile.
pub(super) fn update_all(key: Key, rights: Rights) -> Option<usize> {
    let mut walk = Walk {
        key: key.index() as u8,
        rights,
        reached_the_top: false,
        signal_frames: 0,
        last_stack_pointer: 0,
    };
    // The unwinder reads code that has no tables, and that may be execute-only.
    let bits = pkru::read();
    let readable = Key::all().filter(|key| key.rights_in(bits) == Rights::None);
    (readable.map(|key| Change::new(key, Rights::Read)))
        .fold(Change::default(), Change::and)
        .apply();
    // SAFETY: `visit` takes a `Walk`.
    unsafe { _Unwind_Backtrace(visit, &mut walk) };
    Change { mask: !0, bits }.apply();
    walk.reached_the_top.then_some(walk.signal_frames)
}

/// For the thread that makes a change, under the lock.
#[cold]
pub(super) fn update_own(key: Key, rights: Rights) -> bool {
    let frames = update_all(key, rights);
    if frames == Some(0) {
        thread::local().maybe_in_handler.store(false, Relaxed);
    }
    frames.is_some()
}
