// SPDX-License-Identifier: MIT OR Apache-2.0

//! The copy of PKRU in a signal frame, which `sigreturn` will restore.

use crate::metadata::ROOT;
use crate::pkey_set;
use crate::pkru::{self, Change};
use libc::{c_int, ucontext_t, REG_RIP};
use std::sync::atomic::Ordering::Relaxed;

// Offsets and values in an XSAVE area, from `<asm/sigcontext.h>`.
pub(super) const MAGIC_OFFSET: usize = 464;
pub(super) const MAGIC: u32 = 0x4650_5853;
const FEATURES_OFFSET: usize = 512;
const PKRU_FEATURE: u64 = 1 << 9;

/// A signal frame of this thread that is known to be live.
pub(super) struct Frame {
    context: *mut ucontext_t,
    xsave: *mut u8,
}

impl Frame {
    /// # Safety
    ///
    /// `context` is the one that this thread's next `sigreturn` restores.
    pub(super) unsafe fn new(context: *mut ucontext_t) -> Option<Self> {
        // SAFETY: Linux made the context, and any area that it points to has a legacy part.
        unsafe {
            let xsave = (*context).uc_mcontext.fpregs.cast::<u8>();
            let extended = !xsave.is_null() && *xsave.add(MAGIC_OFFSET).cast::<u32>() == MAGIC;
            extended.then_some(Self { context, xsave })
        }
    }

    pub(super) fn register(&self, number: c_int) -> usize {
        // SAFETY: The context stays on the stack until this thread's next `sigreturn`.
        unsafe { (*self.context).uc_mcontext.gregs[number as usize] as usize }
    }

    /// # Safety
    ///
    /// The interrupted code must be able to go on with that value.
    pub(super) unsafe fn set_register(&self, number: c_int, value: usize) {
        // SAFETY: The context stays on the stack until this thread's next `sigreturn`.
        unsafe { (*self.context).uc_mcontext.gregs[number as usize] = value as i64 };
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

    /// Returns false if the interrupted code may be about to undo the change.
    pub(super) fn update(&self, change: Change) -> bool {
        let (features, pkru) = self.features_and_pkru();
        let (before, ip) = (self.pkru(), self.register(REG_RIP));
        // SAFETY: With protection keys, an extended area has both words, and it is this thread's.
        unsafe {
            *pkru = change.applied_to(before);
            *features |= PKRU_FEATURE;
        }
        let restartable = pkru::restartable();
        if restartable.contains(&(ip as u64)) {
            // SAFETY: That code is written to be restarted.
            unsafe { self.set_register(REG_RIP, restartable.start as usize) };
        }
        !pkey_set::is_glibcs_code(ip) || self.update_copies(before, change)
    }

    /// glibc's `pkey_set` cannot be restarted, as it overwrites its arguments. Instead the change
    /// goes into each register where it has a copy of PKRU, with or without its own key's bits.
    fn update_copies(&self, pkru: u32, change: Change) -> bool {
        use libc::{REG_R10, REG_R11, REG_R8, REG_R9, REG_RAX, REG_RCX, REG_RDI, REG_RDX, REG_RSI};
        const SCRATCH: [c_int; 9] = [
            REG_RAX, REG_RCX, REG_RDX, REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10, REG_R11,
        ];

        if !pkey_set::is_recognisable(pkru) {
            return false;
        }
        for number in SCRATCH {
            let value = self.register(number) as u32;
            if pkey_set::is_copy_of(pkru, value) {
                // SAFETY: It is what the function would have had if it had read PKRU later, and
                // its caller expects nothing of these registers.
                unsafe { self.set_register(number, change.applied_to(value) as usize) };
            }
        }
        true
    }
}
