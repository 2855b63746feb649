// SPDX-License-Identifier: GPL-2.0
//! Whose code a frame is in.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    /// A module from outside the tree.
    User,
    Ironheap,
    /// The parts of Linux that stand between a mistake and its report.
    Machinery,
    /// The rest of Linux, and our tests.
    Other,
}

const IRONHEAP: [&str; 2] = ["mm/ironheap", "rust/kernel/ironheap"];
const OUR_TESTS: &str = "mm/ironheap/tests";

const MACHINERY_FILES: &str = "arch/x86/kernel/dumpstack.c arch/x86/kernel/traps.c \
    arch/x86/mm/extable.c arch/x86/mm/fault.c kernel/locking/lockdep.c kernel/panic.c \
    kernel/stacktrace.c lib/bug.c lib/debugobjects.c lib/dump_stack.c lib/list_debug.c \
    lib/refcount.c lib/ubsan.c mm/kasan/common.c mm/kasan/generic.c mm/kasan/report.c \
    mm/kasan/report_generic.c mm/kasan/shadow.c mm/kfence/core.c mm/kfence/report.c \
    mm/slab_common.c mm/slub.c mm/usercopy.c mm/util.c rust/helpers/bug.c rust/helpers/slab.c";

/// How the names begin of those that share a file with other code, or have none.
const MACHINERY_NAMES: &str = "asm_exc_ dump_stack __fortify_ __might_ __schedule_bug \
    core::panicking:: rust_begin_unwind __rustc::rust_begin_unwind";

impl Owner {
    /// Of a function of the kernel. `file` is its source in the tree, if that is known.
    pub fn in_kernel(function: &str, file: Option<&Path>) -> Self {
        let is_in = |place: &str| file.is_some_and(|file| file.starts_with(place));
        if is_in(OUR_TESTS) {
            Self::Other
        // The name also tells of code from `core` that was compiled for our types.
        } else if IRONHEAP.into_iter().any(is_in) || function.contains("ironheap_") {
            Self::Ironheap
        } else if MACHINERY_FILES.split_whitespace().any(is_in)
            || (MACHINERY_NAMES.split_whitespace()).any(|start| function.starts_with(start))
        {
            Self::Machinery
        } else {
            Self::Other
        }
    }
}
