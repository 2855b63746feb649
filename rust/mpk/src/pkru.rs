// SPDX-License-Identifier: MIT OR Apache-2.0

//! The register that holds a thread's rights, two bits for each key.

use crate::protection::Rights;
use std::arch::{asm, global_asm};
use std::ops::Range;
use std::sync::atomic::AtomicU64;

pub(crate) const KEYS: usize = 16;

const DISABLE_ACCESS: u32 = 1;
const DISABLE_WRITE: u32 = 2;

/// A hardware key: below [`KEYS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key(usize);

impl Key {
    /// The key of ordinary pages.
    pub(crate) const DEFAULT: Self = Self(0);

    /// From the low four bits of `bits`.
    #[inline]
    pub(crate) fn decode(bits: usize) -> Self {
        Self(bits % KEYS)
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (1..KEYS).map(Self::decode)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 % KEYS
    }

    #[inline]
    pub(crate) fn rights_in(self, pkru: u32) -> Rights {
        match pkru >> (2 * self.0) & 3 {
            0 => Rights::Write,
            DISABLE_WRITE => Rights::Read,
            _ => Rights::None,
        }
    }
}

/// As `pkey_set` takes them.
#[inline]
pub(crate) fn disable_bits(rights: Rights) -> u32 {
    match rights {
        Rights::None => DISABLE_ACCESS,
        Rights::Read => DISABLE_WRITE,
        Rights::Write => 0,
    }
}

/// New values for some of PKRU's bits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Change {
    pub(crate) mask: u32,
    pub(crate) bits: u32,
}

impl Change {
    #[inline]
    pub(crate) fn new(key: Key, rights: Rights) -> Self {
        Self::raw(key, disable_bits(rights))
    }

    #[inline]
    pub(crate) fn raw(key: Key, disable_bits: u32) -> Self {
        Self {
            // Its complement, which `apply_if` wants, then takes one instruction less.
            mask: !(!3u32).rotate_left(2 * key.0 as u32),
            bits: disable_bits << (2 * key.0),
        }
    }

    /// Both changes, which are to different keys.
    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            mask: self.mask | other.mask,
            bits: self.bits | other.bits,
        }
    }

    pub(crate) fn applied_to(self, pkru: u32) -> u32 {
        pkru & !self.mask | self.bits
    }

    /// Changes this thread's PKRU if `guard` holds `expected`, and says whether it did. No change
    /// by another thread to this one's rights can fall between the test and the write. It fails
    /// without reading `guard` if PKRU has any bit of `unreadable`.
    #[inline(always)]
    pub(crate) fn apply_if(self, guard: &AtomicU64, expected: u64, unreadable: u32) -> bool {
        // SAFETY: It reads only `guard`, and changes only these registers. Keys exist only if the
        // CPU has the instructions, and a loss of rights makes an access fault, which is not
        // undefined.
        unsafe {
            asm!(
                "call ironheap_mpk_switch",
                "jc {refused}",
                in("rdi") guard,
                in("rsi") expected,
                in("r8d") self.bits,
                in("r9d") !self.mask,
                in("r10d") unreadable,
                out("eax") _,
                out("ecx") _,
                out("edx") _,
                refused = label {
                    std::hint::cold_path();
                    return false;
                },
            );
        }
        true
    }

    #[inline]
    pub(crate) fn apply(self) {
        self.apply_if(&AtomicU64::new(0), 0, 0);
    }
}

// Every write to PKRU is here. Whoever changes the rights of a thread that is stopped between the
// two labels also sends it back to the first. It takes its arguments as `apply_if` passes them, and
// sets the carry flag if it refuses.
global_asm!(
    ".pushsection .text.ironheap_mpk_switch, \"ax\", @progbits",
    ".globl ironheap_mpk_switch, ironheap_mpk_restart, ironheap_mpk_committed",
    ".hidden ironheap_mpk_switch, ironheap_mpk_restart, ironheap_mpk_committed",
    ".type ironheap_mpk_switch, @function",
    ".p2align 6",
    "ironheap_mpk_switch:",
    ".cfi_startproc",
    "ironheap_mpk_restart:",
    "xor ecx, ecx",
    "rdpkru",
    "test eax, r10d",
    "jnz 2f",
    "cmp [rdi], rsi",
    "jne 2f",
    "and eax, r9d",
    "or eax, r8d",
    "wrpkru",
    "ironheap_mpk_committed:",
    "ret",
    "2:",
    "stc",
    "ret",
    ".cfi_endproc",
    ".size ironheap_mpk_switch, . - ironheap_mpk_switch",
    ".popsection",
);

extern "C" {
    static ironheap_mpk_restart: u8;
    static ironheap_mpk_committed: u8;
}

/// The addresses of the code that must be restarted.
pub(crate) fn restartable() -> Range<u64> {
    &raw const ironheap_mpk_restart as u64..&raw const ironheap_mpk_committed as u64
}

/// Only once a key has been allocated.
#[inline]
pub(crate) fn read() -> u32 {
    let pkru;
    // SAFETY: It only reads a register.
    unsafe {
        asm!("rdpkru", in("ecx") 0, out("eax") pkru, out("edx") _, options(nostack, preserves_flags))
    };
    pkru
}
