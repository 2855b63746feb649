// SPDX-License-Identifier: GPL-2.0
//! Reports about small programs that stand in for a kernel and a module.

use std::process::Command;

use tempfile::TempDir;

use super::*;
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
    void last(void) {}"#;

const MODULE: &str = r#"void work(void) { NOP; }
    __attribute__((section(".init.text"))) void start(void) { NOP; }"#;

fn build() -> (TempDir, Sources) {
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
    ] {
        files::write(&tree.path().join(file), text).unwrap();
        run("clang", &format!("{FLAGS} {file} -o {object}"));
    }
    run("ld.lld", "--entry=0 first.o second.o -o vmlinux");
    let sources = Sources {
        llvm_suffix,
        vmlinux: tree.path().join("vmlinux"),
        modules: vec![tree.path().join("my-module.ko")],
        tree: tree.path().to_owned(),
        originals: [("mm/ironheap/second.c".into(), "glue/second.c".into())].into(),
    };
    (tree, sources)
}

#[test]
fn frames_get_their_files_and_lines() {
    let (_tree, sources) = build();
    for (line, added) in [
        ("[ 1.0]  outer+0x1/0x10", "at mm/first.c:4"),
        ("[ 1.0] RIP: 0010:outer+0x2/0x10", "at mm/first.c:6"),
        ("ironheap: x, caller outer+0x2/0x10", "at mm/first.c:5"),
        (" twin+0x1/0x10", "at mm/first.c:2"),
        (" twin+0x1/0x20", "at glue/second.c:2"),
        (" work+0x1/0x10 [my_module]", "at mine.c:1"),
        (" start+0x1/0x10 [my_module]", "at mine.c:2"),
    ] {
        assert_eq!(sources.annotate(line).unwrap(), format!("{line} {added}"));
    }
}

#[test]
fn inlined_functions_come_before_their_caller() {
    let (_tree, sources) = build();
    assert_eq!(
        sources.annotate("[ 1.0]  outer+0x2/0x10").unwrap(),
        "[ 1.0]  inner (inlined) at mm/first.c:1\n[ 1.0]  outer+0x2/0x10 at mm/first.c:5"
    );
}

#[test]
fn what_is_not_known_stays_as_it_is() {
    let (_tree, sources) = build();
    let report = "Call Trace:\n ? outer+0x1/0x10\n absent+0x1/0x10\n twin+0x1/0x30\n \
                  work+0x1/0x10 [other]\nWARNING: CPU: 0 PID: 1 at a.c:1 outer+0x1/0x10";
    assert_eq!(sources.annotate(report).unwrap(), report);
}

#[test]
fn a_missing_tool_is_named() {
    let (_tree, mut sources) = build();
    sources.llvm_suffix = "-0".into();
    let error = sources.annotate(" outer+0x1/0x10").unwrap_err();
    assert_eq!(error.to_string(), "cannot run llvm-symbolizer-0");
}
