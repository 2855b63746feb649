// SPDX-License-Identifier: GPL-2.0

//! The command, as Kbuild and people run it.

use std::fs;
use std::process::Command;

use modrewrite::elf::Module;
use modrewrite::{rewrite, Mode};

use crate::compile::{compile, DRIVER};

struct Outcome {
    succeeded: bool,
    complaint: String,
    /// Every file of the folder afterwards, by name.
    files: Vec<(String, Vec<u8>)>,
}

/// Runs it in a folder that holds `module` as `m.ko`.
fn run(module: &[u8], arguments: &[&str]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.ko"), module).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_modrewrite"));
    let output = command
        .current_dir(&folder)
        .args(arguments)
        .output()
        .unwrap();
    let entries = fs::read_dir(&folder).unwrap().map(Result::unwrap);
    let mut files: Vec<_> = entries
        .map(|it| {
            (
                it.file_name().into_string().unwrap(),
                fs::read(it.path()).unwrap(),
            )
        })
        .collect();
    files.sort();
    Outcome {
        succeeded: output.status.success(),
        complaint: String::from_utf8(output.stderr).unwrap(),
        files,
    }
}

#[test]
fn it_replaces_the_module_or_writes_beside_it_and_always_alike() {
    let file = |name: &str, mode| (name.to_owned(), rewrite(&DRIVER, mode).unwrap().bytes);
    let in_place = run(&DRIVER, &["m.ko"]);
    assert!(in_place.succeeded && in_place.complaint.is_empty());
    assert!(in_place.files == [file("m.ko", Mode::Move)]);

    let beside = run(&DRIVER, &["--mode=place", "m.ko", "-o", "p.ko"]);
    assert!(beside.files == [("m.ko".into(), DRIVER.clone()), file("p.ko", Mode::Place)]);
}

#[test]
fn a_damaged_module_gets_an_error_and_no_output() {
    let damaged = &DRIVER[..DRIVER.len() / 2];
    for arguments in [&["m.ko"][..], &["m.ko", "-o", "out.ko"]] {
        let outcome = run(damaged, arguments);
        assert!(!outcome.succeeded);
        assert!(outcome
            .complaint
            .starts_with("modrewrite: m.ko: it is damaged: "));
        assert!(outcome.files == [("m.ko".into(), damaged.to_vec())]);
    }
}

#[test]
fn a_variadic_function_is_wrapped_only_if_it_is_named() {
    let module = compile(
        "void use(__builtin_va_list);
        void say(int n, ...) { __builtin_va_list rest; __builtin_va_start(rest, n); use(rest); }
        void *pointer = say;",
    );
    assert!(!run(&module, &["--variadic=other", "m.ko"]).succeeded);
    let named = run(&module, &["--variadic=say", "m.ko"]);
    let symbols = Module::parse(&named.files[0].1).unwrap().symbols;
    assert!(symbols.iter().any(|it| it.name == "ironheap_call_16"));
}

#[test]
fn a_refusal_names_the_symbol_the_reason_and_the_way_out() {
    let module = compile("void do_exit(long); void thread(void) { do_exit(0); }");
    let Outcome { complaint, .. } = run(&module, &["m.ko"]);
    assert!(complaint.contains("it can be placed once"), "{complaint}");
    assert!(
        complaint.contains("\n  thread+0x6 ends its thread"),
        "{complaint}"
    );
}
