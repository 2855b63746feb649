// SPDX-License-Identifier: GPL-2.0

//! Compiling C with Linux's flags, and adding what objtool would.

use std::env;
use std::fmt::Write;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

const FLAGS: &str = "-O2 -Wall -Werror -fno-pic -mcmodel=kernel -mno-red-zone -mno-sse -mno-mmx \
    -fno-stack-protector -fomit-frame-pointer -fcf-protection=branch -mretpoline-external-thunk \
    -mindirect-branch-cs-prefix -mfunction-return=thunk-extern -fasynchronous-unwind-tables";

pub static DRIVER: LazyLock<Vec<u8>> = LazyLock::new(|| compile(include_str!("fixtures/driver.c")));
pub static KERNEL: LazyLock<Vec<u8>> = LazyLock::new(|| compile(include_str!("fixtures/kernel.c")));

/// `clang`, or else the newest `clang-N`.
fn clang() -> Command {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let names = (15..40).rev().map(|version| format!("clang-{version}"));
    let found = (["clang".into()].into_iter().chain(names))
        .find(|name: &String| folders.iter().any(|folder| folder.join(name).is_file()));
    let mut clang =
        Command::new(found.expect("these tests need clang; `cargo xtask doctor` helps"));
    clang.arg("--target=x86_64-linux-gnu");
    clang
}

pub fn compile(source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str| {
        let mut clang = clang();
        clang.current_dir(&folder).args(arguments.split(' '));
        let output = clang.output().unwrap();
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{complaints}");
    };
    let file = |name| folder.path().join(name);
    fs::write(file("m.c"), source).unwrap();
    fs::write(file("kernel.h"), include_str!("fixtures/kernel.h")).unwrap();
    run(&format!("{FLAGS} -S m.c"));
    fs::write(
        file("m.s"),
        annotate(&fs::read_to_string(file("m.s")).unwrap()),
    )
    .unwrap();
    run("-c m.s");
    fs::read(file("m.o")).unwrap()
}

/// Turns call-frame directives into ORC entries, and lists the returns.
fn annotate(assembly: &str) -> String {
    const SP: u8 = 5;
    const BP: u8 = 4;
    let mut out = String::new();
    let (mut frame, mut remembered) = ((SP, 8), Vec::new());
    for line in assembly.lines() {
        let words: Vec<_> = line
            .split([' ', '\t', ','])
            .filter(|it| !it.is_empty())
            .collect();
        let number = |word: &str| word.parse::<i32>().unwrap();
        let base = |word: &str| if word == "%rbp" { BP } else { SP };
        match words[..] {
            [".cfi_startproc"] => frame = (SP, 8),
            [".cfi_endproc"] => frame = (0, 0),
            [".cfi_def_cfa_offset", offset] => frame.1 = number(offset),
            [".cfi_adjust_cfa_offset", offset] => frame.1 += number(offset),
            [".cfi_def_cfa_register", register] => frame.0 = base(register),
            [".cfi_def_cfa", register, offset] => frame = (base(register), number(offset)),
            [".cfi_remember_state"] => remembered.push(frame),
            [".cfi_restore_state"] => frame = remembered.pop().unwrap(),
            [".cfi_offset" | ".cfi_restore", ..] => continue,
            _ => {
                if let ["jmp", "__x86_return_thunk", ..] = words[..] {
                    list_here(&mut out, ".return_sites");
                }
                writeln!(out, "{line}").unwrap();
                continue;
            }
        }
        list_here(&mut out, ".orc_unwind_ip");
        let ((base, offset), kind) = (frame, if frame.0 == 0 { 0 } else { 2 });
        let entry = format!(".short {offset}, 0; .byte {base}, {kind}");
        writeln!(out, ".pushsection .orc_unwind, \"a\"; {entry}; .popsection").unwrap();
    }
    out
}

fn list_here(out: &mut String, table: &str) {
    writeln!(
        out,
        "999: .pushsection {table}, \"a\"; .long 999b - .; .popsection"
    )
    .unwrap();
}
