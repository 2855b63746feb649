// SPDX-License-Identifier: MIT OR Apache-2.0

//! A `sigreturn` trampoline that redoes the changes of rights that its frame has missed.
//!
//! What looks like a frame on a stack may be the remains of one, among live variables. So only two
//! of its words are replaced, each of a value that no variable would have: the return address, and
//! the segment selectors, which get a stamp. PKRU waits until a return proves that the frame lives.

use super::frames::Frame;
use crate::metadata::{Live, ROOT};
use crate::pkru::Change;
use crate::protection::Rights;
use crate::sys::{self, memory};
use libc::{ucontext_t, REG_CSGSFS, REG_RAX, REG_RIP};
use std::arch::global_asm;
use std::mem::offset_of;

/// Where a context has a register.
pub(super) const fn offset_of_register(number: libc::c_int) -> usize {
    offset_of!(ucontext_t, uc_mcontext.gregs) + 8 * number as usize
}

/// CS and SS of 64-bit code. Between them are GS and FS, which Linux saves as 0 and never restores.
const SELECTORS: u64 = 0x002b_0000_0000_0033;
const STAMP_SHIFT: u32 = 16;
/// A stamp is this flag and the low bits of the count of changes that the frame has. It wraps
/// only if one handler lasts for two billion changes.
const STAMPED: u32 = 1 << 31;

const SYSCALL: [u8; 2] = [0x0f, 0x05];
static ALL_SIGNALS: u64 = !0;

// The stack pointer stays at the context, which the unwind table describes as glibc's does its own.
global_asm!(
    ".pushsection .text.ironheap_mpk_trampoline, \"ax\", @progbits",
    ".globl ironheap_mpk_trampoline",
    ".hidden ironheap_mpk_trampoline",
    ".type ironheap_mpk_trampoline, @function",
    ".cfi_startproc simple",
    ".cfi_signal_frame",
    // DW_CFA_def_cfa_expression: the word at RSP + offset.
    ".cfi_escape 0x0f, 4, 0x77, ({rsp} & 0x7f) | 0x80, {rsp} >> 7, 0x06",
    ".set .Lironheap_mpk_slot, {r8}",
    ".irp register, 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16",
    // DW_CFA_expression: saved at RSP + offset.
    ".cfi_escape 0x10, \\register, 3, 0x77, (.Lironheap_mpk_slot & 0x7f) | 0x80, .Lironheap_mpk_slot >> 7",
    ".set .Lironheap_mpk_slot, .Lironheap_mpk_slot + 8",
    ".endr",
    // Unwinders look up the byte before a return address.
    "nop",
    "ironheap_mpk_trampoline:",
    // A change that comes from here on waits for `sigreturn`, which restores the mask.
    "mov eax, {sigprocmask}",
    "mov edi, {block}",
    "lea rsi, [rip + {all_signals}]",
    "xor edx, edx",
    "mov r10d, 8",
    "syscall",
    "mov rdi, rsp",
    "call {catch_up}",
    "mov eax, {sigreturn}",
    "syscall",
    ".cfi_endproc",
    ".size ironheap_mpk_trampoline, . - ironheap_mpk_trampoline",
    ".popsection",
    r8 = const offset_of_register(libc::REG_R8),
    rsp = const offset_of_register(libc::REG_RSP),
    sigprocmask = const libc::SYS_rt_sigprocmask,
    block = const libc::SIG_BLOCK,
    sigreturn = const libc::SYS_rt_sigreturn,
    all_signals = sym ALL_SIGNALS,
    catch_up = sym catch_up,
);

extern "C" {
    static ironheap_mpk_trampoline: u8;
}

fn address() -> usize {
    &raw const ironheap_mpk_trampoline as usize
}

/// Whether `word` is a context's selectors, with or without a stamp.
fn are_selectors(word: u64) -> bool {
    word & !(u64::from(u32::MAX) << STAMP_SHIFT) == SELECTORS
}

/// Whether the code loads the number of `rt_sigreturn` into RAX or EAX, and makes the call.
fn is_sigreturn(code: usize) -> bool {
    matches!(
        memory::read::<[u8; 9]>(code),
        Some([0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05] | [0xb8, 15, 0, 0, 0, 0x0f, 0x05, _, _])
    )
}

/// Sends the handler of what may be a frame here, and says whether it has both words.
/// The frame has the first `changes` changes, unless it has a stamp already.
pub(super) fn divert(context: usize, changes: u64) -> bool {
    let slot = context - size_of::<usize>();
    let returns = |&to: &usize| to == address() || is_sigreturn(to);
    let Some(restorer) = memory::read::<usize>(slot).filter(returns) else {
        return false;
    };
    let selectors = context + offset_of_register(REG_CSGSFS);
    if !memory::read(selectors).is_some_and(are_selectors) {
        return false;
    }
    let stamped = SELECTORS | u64::from(changes as u32 | STAMPED) << STAMP_SHIFT;
    // SAFETY: With those values, the words belong to a frame or to nothing. To a frame's handler
    // and to Linux, the new values mean the same.
    unsafe {
        memory::replace(selectors, SELECTORS, stamped);
        memory::replace(slot, restorer as u64, address() as u64);
    }
    true
}

/// For code that was interrupted on its way from a handler to `sigreturn`, past the return address.
pub(super) fn divert_if_returning(frame: &Frame) {
    let ip = frame.register(REG_RIP);
    let has_number = frame.register(REG_RAX) == libc::SYS_rt_sigreturn as usize;
    if is_sigreturn(ip) || has_number && memory::read(ip) == Some(SYSCALL) {
        // SAFETY: The trampoline ends with the same call, on the same stack.
        unsafe { frame.set_register(REG_RIP, address()) };
    }
}

extern "C" fn catch_up(context: *mut ucontext_t) {
    // SAFETY: The trampoline passes the context that it is about to restore.
    let Some(frame) = (unsafe { Frame::new(context) }) else {
        return;
    };
    let stamp = (frame.register(REG_CSGSFS) >> STAMP_SHIFT) as u32;
    if stamp & STAMPED == 0 {
        return;
    }
    // `sigreturn` replaces this.
    Change::new(ROOT.metadata_key(), Rights::Read).apply();
    // SAFETY: Frames are diverted only after the metadata is set.
    let live = unsafe { Live::get() };
    let now = live.changes();
    let missed = (now as u32).wrapping_sub(stamp) & !STAMPED;
    frame.update(live.changed_since(now.saturating_sub(missed.into())));

    let errno = sys::errno();
    divert_if_returning(&frame);
    sys::set_errno(errno);
}
