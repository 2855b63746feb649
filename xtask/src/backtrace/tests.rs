// SPDX-License-Identifier: GPL-2.0
//! Reports about small programs that stand in for a kernel and a module.

use std::process::Command;

use tempfile::TempDir;

use super::digest::Digest;
use super::sources::{Atlas, Sources};
use super::{lead, listing};
use crate::files;
use crate::guest::log;
use crate::host::llvm::Llvm;

/// Each `NOP` is one byte of code on its line, so offsets are known without a disassembler.
const FLAGS: &str = "-O2 -fcf-protection=none -fomit-frame-pointer -gline-tables-only \
                     -fdebug-compilation-dir=. -DNOP=__asm__(\"nop\") -c";

const FIRST: &str = "static inline void inner(void) { NOP; }
    __attribute__((used)) static void twin(void) { NOP; }
    void outer(void) {
        NOP;
        inner();
        NOP;
    }";

const SECOND: &str = r#"
    __attribute__((used)) static void twin(void) { __asm__(".fill 20, 1, 0x90"); }
    void last(void) {}
    void refuse(void) __asm__("_RNvCs1_4heap6refuse");
    void refuse(void) { NOP; }"#;

const MODULE: &str = r#"void work(void) { NOP; }
    __attribute__((section(".init.text"))) void start(void) { NOP; }"#;

/// The frames of a violation, as Ironheap and the machinery put them above the caller's.
const OURS: &str = " dump_stack_lvl+0x1/0x10\n ? outer+0x1/0x10\n _RNvCs1_4heap6refuse+0x1/0x10\n \
                    last+0x1/0x10";

struct Kernel {
    tree: TempDir,
    llvm_suffix: String,
}

impl Kernel {
    fn build() -> Self {
        let tree = tempfile::tempdir().unwrap();
        let llvm_suffix = Llvm::find().ok().expect("LLVM is not installed").suffix;
        let run = |tool: &str, arguments: &str| {
            let mut command = Command::new(format!("{tool}{llvm_suffix}"));
            command.args(arguments.split(' ')).current_dir(&tree);
            assert!(command.status().unwrap().success());
        };
        for (file, text, object) in [
            ("mm/first.c", FIRST, "first.o"),
            ("mm/ironheap/layer/../second.c", SECOND, "second.o"),
            (".xtask/modules/0123/mine.c", MODULE, "my-module.ko"),
            (".xtask/dkms/0123/a/1.0/build/src/a.c", MODULE, "a.ko"),
        ] {
            files::write(&tree.path().join(file), text).unwrap();
            run("clang", &format!("{FLAGS} {file} -o {object}"));
        }
        run("ld.lld", "--entry=0 first.o second.o -o vmlinux");
        Self { tree, llvm_suffix }
    }

    fn atlas<'a>(&self, text: &'a str) -> Atlas<'a> {
        let tree = self.tree.path();
        let sources = Sources {
            llvm_suffix: self.llvm_suffix.clone(),
            vmlinux: tree.join("vmlinux"),
            out_of_tree: vec![tree.join("my-module.ko"), tree.join("a.ko")],
            in_tree: Vec::new(),
            tree: tree.to_owned(),
            originals: [("mm/ironheap/second.c".into(), "glue/second.c".into())].into(),
        };
        Atlas::of(Ok(sources), [text])
    }

    fn list(&self, report: &str) -> String {
        listing::of(report, &self.atlas(report))
    }
}

#[test]
fn frames_get_their_files_and_lines() {
    let kernel = Kernel::build();
    for (line, added) in [
        ("[ 1.0]  outer+0x1/0x10", "at mm/first.c:4"),
        ("[ 1.0] RIP: 0010:outer+0x2/0x10", "at mm/first.c:6"),
        ("ironheap: x, caller outer+0x2/0x10", "at mm/first.c:5"),
        ("Freed by outer+0x2/0x10", "at mm/first.c:5"),
        (" twin+0x1/0x10", "at mm/first.c:2"),
        (" twin+0x1/0x20", "at glue/second.c:2"),
        (" work+0x1/0x10 [my_module]", "at mine.c:1"),
        (" start+0x1/0x10 [my_module]", "at mine.c:2"),
        (" work+0x1/0x10 [a]", "at src/a.c:1"),
    ] {
        assert_eq!(kernel.list(line), format!("{line} {added}"));
    }
    assert_eq!(
        kernel.list("ironheap: x, caller _RNvCs1_4heap6refuse+0x1/0x10"),
        "ironheap: x, caller heap::refuse+0x1/0x10 at glue/second.c:5"
    );
}

#[test]
fn inlined_functions_come_before_their_caller() {
    assert_eq!(
        Kernel::build().list("[ 1.0]  outer+0x2/0x10"),
        "[ 1.0]  inner (inlined) at mm/first.c:1\n[ 1.0]  outer+0x2/0x10 at mm/first.c:5"
    );
}

#[test]
fn what_is_not_known_stays_as_it_is() {
    let report = "Call Trace:\n absent+0x1/0x10\n twin+0x1/0x30\n work+0x1/0x10 [other]\n \
                  ? outer+0x1/0x10\nWARNING: CPU: 0 PID: 1 at a.c:1 outer+0x1/0x10";
    assert_eq!(Kernel::build().list(report), report);
}

#[test]
fn our_frames_are_folded_unless_we_are_what_crashed() {
    let kernel = Kernel::build();
    let violation = format!(
        "ironheap: x\nRIP: 0010:ironheap_log_violation+0x1/0x10\nCode: 0f 0b\nCS:  0010\n\
         Call Trace:\n{OURS}\n work+0x1/0x10 [a]\n asm_exc_page_fault+0x1/0x10\n asm_exc_nmi+0x1/0x10"
    );
    assert_eq!(
        kernel.list(&violation),
        "ironheap: x\nCall Trace:\n (3 frames of the allocator and the report, from last)\n \
         work+0x1/0x10 [a] at src/a.c:1\n asm_exc_page_fault+0x1/0x10\n asm_exc_nmi+0x1/0x10"
    );
    for start in [
        "Oops: 0000\nRIP: 0010:last+0x0/0x10",
        "rust_kernel: panicked at mm/ironheap/a.rs:1:1:",
    ] {
        let listed = kernel.list(&format!("{start}\nCall Trace:\n{OURS}"));
        assert!(listed.contains("\n heap::refuse+0x1/0x10 at "), "{listed}");
    }
}

#[test]
fn the_lead_is_the_users_frame_or_else_the_first_that_is_not_ours() {
    let kernel = Kernel::build();
    let history = "Allocated by start+0x1/0x10 [a]\nFreed by task 1:\n work+0x1/0x10 [a]";
    for (history, caller, expected) in [
        ("", "", "in inner at mm/first.c:1"),
        (history, " start+0x1/0x10 [a]", "in start at src/a.c:2 [a]"),
        ("", " _RNvCs1_1a6absent+0x1/0x10 [a]", "in a::absent [a]"),
        (
            history,
            "",
            "on an object that was freed in work at src/a.c:1 [a]",
        ),
    ] {
        let report = format!(
            "ironheap: x, caller last+0x1/0x10\n{history}\nCall Trace:\n{OURS}\n outer+0x2/0x10\n{caller}"
        );
        assert_eq!(lead::of(&report, &kernel.atlas(&report)).unwrap(), expected);
    }
}

#[test]
fn hundreds_of_reports_are_counted_and_cut_short() {
    let report = |number: usize, function: usize| {
        format!("ironheap: x, address {number:016x}, y\n f{function}+0x1/0x10\n </TASK>\n")
    };
    let alike = (0..200).map(|number| report(number, 0));
    let console: String = alike.chain((1..=100).map(|it| report(it, it))).collect();
    let shown = Digest::of(&log::incidents(&console)).show(&Atlas::default());
    assert!(shown.starts_with("Report 1 of 300 (and 199 more like it), in f0:\nironheap: x"));
    assert_eq!(shown.matches("Report ").count(), 51);
    assert_eq!(shown.matches("</TASK>").count(), 11);
    assert!(shown.contains(" f100+0x1/0x10\n </TASK>\n\nThat leaves out 50 of them."));
}

#[test]
fn a_missing_tool_is_named_and_rust_is_still_demangled() {
    let mut kernel = Kernel::build();
    kernel.llvm_suffix = "-0".into();
    let line = " _RNvCs1_4heap6refuse+0x1/0x10";
    assert_eq!(kernel.list(line), " heap::refuse+0x1/0x10");
    let apology = kernel.atlas(line).apology();
    assert!(
        apology.contains("cannot run llvm-symbolizer-0"),
        "{apology}"
    );
}
