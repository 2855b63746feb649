// SPDX-License-Identifier: MIT OR Apache-2.0

//! Binding a function's name to another function after the dynamic linker has bound it.

use crate::sys::{memory, Pages, PAGE};
use libc::{c_int, c_void, dl_phdr_info, Elf64_Phdr, Elf64_Sym};
use std::mem::offset_of;
use std::ops::Range;

/// The most of an object's zero-initialised data that is searched. It can be gigabytes of arrays.
const MOST_BSS: u64 = 16 << 20;

type Visitor<'a> = &'a mut dyn FnMut(Range<usize>, &Elf64_Phdr);

/// Gives `visit` each loaded segment of each object. None is unloaded meanwhile.
fn for_each_segment(mut visit: Visitor) {
    extern "C" fn object(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: glibc describes a loaded object, and passes on our visitor.
        let (base, headers, visit) = unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            ((*info).dlpi_addr, headers, &mut *visit.cast::<Visitor>())
        };
        for header in headers.iter().filter(|it| it.p_type == libc::PT_LOAD) {
            let start = base.wrapping_add(header.p_vaddr) as usize;
            let len = header.p_memsz.min(header.p_filesz + MOST_BSS) as usize;
            visit(start..start + len, header);
        }
        0
    }
    // SAFETY: `object` takes a `Visitor`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(object), (&raw mut visit).cast()) };
}

/// As `memory::replace`, in a segment with `flags`, even if the page is read-only.
///
/// # Safety
///
/// Whoever owns the word must be able to go on with the new value.
unsafe fn force(address: usize, old: u64, new: u64, flags: u32) -> bool {
    // SAFETY: The word's owner can go on with `new`, which is all that `replace` asks.
    let replace = || unsafe { memory::replace(address, old, new) };
    let (start, len) = (address & !(PAGE - 1), PAGE);
    let protect = |prot| Pages { start, len }.protect(prot, None).is_ok();
    let prot = match flags & libc::PF_X {
        0 => libc::PROT_READ,
        _ => libc::PROT_READ | libc::PROT_EXEC,
    };
    replace() || protect(prot | libc::PROT_WRITE) && (replace() & protect(prot))
}

/// Makes `symbol`, which is at `old`, lead to `new`, which does the same. Says whether it could.
#[cold]
pub(super) fn rebind(symbol: *const Elf64_Sym, old: usize, new: usize) -> bool {
    let (old, new) = (old as u64, new as u64);
    let mut succeeded = true;

    // First for lookups to come: lazy binding, `dlopen` and `dlsym`.
    let value = symbol as usize + offset_of!(Elf64_Sym, st_value);
    for_each_segment(&mut |segment, header| {
        if segment.contains(&value) {
            succeeded = memory::read::<u64>(value).is_some_and(|offset| {
                let moved = offset.wrapping_add(new.wrapping_sub(old));
                // SAFETY: The dynamic linker adds the object's base, which gives `new`.
                unsafe { force(value, offset, moved, header.p_flags) }
            });
        }
    });

    // Then the results of those before: tables of addresses, and variables set from `dlsym`.
    let mut words = vec![0u64; PAGE / 8];
    for_each_segment(&mut |segment, header| {
        if header.p_flags & libc::PF_W == 0 {
            return;
        }
        for page in (segment.start & !(PAGE - 1)..segment.end).step_by(PAGE) {
            if !memory::read_into(page, &mut words) {
                continue;
            }
            for (index, _) in words.iter().enumerate().filter(|(_, &word)| word == old) {
                // SAFETY: The word points to the old function, and the new one does the same.
                succeeded &= unsafe { force(page + 8 * index, old, new, header.p_flags) };
            }
        }
    });
    succeeded
}
