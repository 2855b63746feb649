// SPDX-License-Identifier: GPL-2.0
//! What our options need of a configuration, and what must not be taken from it unasked.

/// Lines that hold wherever `option` is on.
pub struct Rule {
    pub option: &'static str,
    /// `NAME=value`, with spaces between them.
    pub lines: &'static str,
    pub why: &'static str,
}

const fn rule(option: &'static str, lines: &'static str, why: &'static str) -> Rule {
    Rule { option, lines, why }
}

/// A rule may turn on the option of a later one. It turns options either on or off, so that its
/// reason is true of each.
pub const RULES: [Rule; 15] = [
    rule("IRONHEAP", "RUST=y", "the allocator is written in Rust"),
    rule(
        "RUST",
        "MODVERSIONS=n RANDSTRUCT_FULL=n RANDSTRUCT_PERFORMANCE=n",
        "Linux 6.12 cannot build Rust with it",
    ),
    rule("IRONHEAP", "SMP=y", "the allocator needs it"),
    rule(
        "IRONHEAP",
        "KMSAN=n PREEMPT_RT=n SLUB_TINY=n",
        "the allocator cannot work with it",
    ),
    rule(
        "IRONHEAP_KSMAP",
        "MULTIUSER=y JUMP_LABEL=y",
        "ksmap needs it",
    ),
    rule(
        "IRONHEAP_KSMAP",
        "KASAN=n",
        "ksmap's protected memory has no shadow memory",
    ),
    rule(
        "IRONHEAP_SPATIAL",
        "JUMP_LABEL=y",
        "spatial safety needs it",
    ),
    rule(
        "IRONHEAP_SPATIAL",
        "KASAN=n",
        "spatial safety cannot work with it",
    ),
    rule(
        "IRONHEAP_TEMPORAL",
        "JUMP_LABEL=y",
        "temporal safety needs it",
    ),
    rule(
        "IRONHEAP_TEMPORAL",
        "KASAN=n",
        "temporal safety cannot work with it",
    ),
    rule(
        "IRONHEAP_RERAND",
        "FUNCTION_TRACER=n STACK_TRACER=n KGDB=n CFI_CLANG=n",
        "it patches a module's code at its load address, where moving code does not run",
    ),
    rule(
        "IRONHEAP_RERAND",
        "MODULES=y VMAP_STACK=y UNWINDER_ORC=y",
        "moving modules need it",
    ),
    rule(
        "IRONHEAP_RERAND",
        "KASAN=n TRIM_UNUSED_KSYMS=n UNWINDER_FRAME_POINTER=n",
        "moving modules cannot work with it",
    ),
    rule(
        "IRONHEAP_RERAND",
        "CPU_MITIGATIONS=y MITIGATION_RETPOLINE=y MITIGATION_RETHUNK=y",
        "modrewrite finds branches and returns by their thunks",
    ),
    rule(
        "IRONHEAP_MPK",
        "X86_INTEL_MEMORY_PROTECTION_KEYS=y",
        "libmpk's helper needs it",
    ),
];

pub const GUEST: Rule = rule(
    "",
    "BLK_DEV_INITRD=y DEVTMPFS=y TMPFS=y SERIAL_8250=y SERIAL_8250_CONSOLE=y VIRTIO_MENU=y \
     VIRTIO_PCI=y VIRTIO_CONSOLE=y NET_9P=y NET_9P_VIRTIO=y NETWORK_FILESYSTEMS=y 9P_FS=y \
     OVERLAY_FS=y",
    "a guest needs it built in, to boot from the host's files",
);

/// How the names of security options begin, and of those that programs, modules or tools rely on.
const GUARDED: &str = "AUDIT BPF_ BUG_ON_DATA_CORRUPTION CFI_ COMPAT CPU_MITIGATIONS DEBUG_INFO_BTF \
    DEBUG_WX DYNAMIC_FTRACE EVM FINEIBT FORTIFY_SOURCE FTRACE FUNCTION_ GCC_PLUGIN_ HARDENED_ \
    IA32_EMULATION IMA INIT_ON_ INIT_STACK_ALL INTEGRITY KASAN KFENCE KGDB KMSAN KPROBES LIST_HARDENED \
    LIVEPATCH LOCK_DOWN_ MITIGATION_ MODULE_SIG MODVERSIONS PAGE_POISONING PAGE_TABLE_CHECK PARAVIRT \
    PREEMPT_RT RANDOMIZE_ RANDOM_KMALLOC_CACHES RANDSTRUCT_FULL RANDSTRUCT_PERFORMANCE \
    SCHED_STACK_END_CHECK SECCOMP SECURITY SHUFFLE_PAGE_ALLOCATOR SLAB_BUCKETS SLAB_FREELIST_RANDOM \
    STACKPROTECTOR STRICT_ UBSAN VMAP_STACK X86_INTEL_MEMORY_PROTECTION_KEYS X86_KERNEL_IBT X86_UMIP \
    X86_USER_SHADOW_STACK X86_X32_ABI ZERO_CALL_USED_REGS";

/// Whether turning it off takes `--allow-off`.
pub fn is_guarded(name: &str) -> bool {
    GUARDED
        .split_whitespace()
        .any(|start| name.starts_with(start))
}

impl Rule {
    pub fn settings(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let lines = self.lines.split_whitespace();
        lines.filter_map(|line| line.split_once('='))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_reason_says_that_an_option_is_needed_while_turning_it_off() {
        for rule in RULES.iter().chain([&GUEST]) {
            let mut goes_off = rule.settings().map(|(_, value)| value == "n");
            let first = goes_off.next().unwrap();
            assert!(goes_off.all(|other| other == first), "{}", rule.lines);
            let claims_need = ["need", "depend"].iter().any(|it| rule.why.contains(it));
            assert!(!(first && claims_need), "{}", rule.why);
        }
    }
}
