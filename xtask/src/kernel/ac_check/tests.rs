// SPDX-License-Identifier: GPL-2.0
//! The check, on files that the host's C compiler assembles.

use std::process::Command;

use super::*;

const MODULE: Origin = Origin::InTreeModule("kvm");
const SMAP: &str = "9*32+20";
const IRET_TO_SELF: &str = "mov %ss, %r9d; push %r9; push %rsp; addq $8, (%rsp); pushfq
    mov %cs, %r9d; push %r9; pushq $1f; iretq; 1: nop; 2:";

fn assemble(origin: Origin, source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    files::write(&folder.path().join("in.s"), format!("{source}\n")).unwrap();
    let mode = match origin {
        Origin::Vmlinux => "-nostdlib -static -no-pie -Wl,-e0,-Ttext-segment=0xffffffff81000000",
        _ => "-c",
    };
    let mut cc = Command::new("cc");
    cc.args(mode.split(' ')).args(["in.s", "-o", "out"]);
    assert!(cc.current_dir(&folder).status().unwrap().success());
    files::read(&folder.path().join("out")).unwrap()
}

fn function(name: &str, body: &str) -> String {
    format!(".type {name}, @function\n{name}:\n{body}\nret\n.size {name}, . - {name}\n")
}

fn alternative(original: &str, replacement: &str, condition: &str) -> String {
    format!(
        "1: {original}; 2:
        .pushsection .altinstr_replacement, \"ax\"; 3: {replacement}; 4: .popsection
        .pushsection .altinstructions, \"a\"
        .long 1b - ., 3b - ., {condition}; .byte 2b - 1b, 4b - 3b; .popsection\n"
    )
}

fn faults(origin: Origin, source: &str) -> Vec<String> {
    let sites = Sites::read(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))).unwrap();
    faults_in(&assemble(origin, source), origin, &sites).unwrap()
}

#[track_caller]
fn assert_passes(origin: Origin, name: &str, body: &str) {
    assert_eq!(faults(origin, &function(name, body)), [""; 0]);
}

#[track_caller]
fn assert_fails(origin: Origin, name: &str, body: &str, expected: &str) {
    let faults = faults(origin, &function(name, body));
    assert!(
        matches!(&faults[..], [fault] if fault.contains(expected)),
        "{body}: {faults:?}"
    );
}

#[test]
fn each_instruction_is_found_whatever_its_prefixes() {
    for (body, name) in [
        ("stac; clac", "stac"),
        (".byte 0x2e; stac", "stac"),
        ("popfq", "popfq"),
        ("popfw", "popf"),
        (".byte 0x66, 0x2e, 0x48, 0x9d", "popfq"),
        ("iretq", "iretq"),
        ("iretl", "iretd"),
        (".byte 0xf2, 0x0f, 0x01, 0xca", "erets"),
        (".byte 0xf3, 0x0f, 0x01, 0xec", "uiret"),
        ("rsm", "rsm"),
    ] {
        let expected = format!("stray+0x1: `{name}`: ");
        assert_fails(Origin::Vmlinux, "stray", &format!("nop; {body}"), &expected);
    }
}

#[test]
fn operands_data_and_returns_to_user_mode_pass() {
    let body = "mov $0x9dcb010f, %eax; mov %ecx, %edi; clac; sysretq; .byte 0xf3, 0x0f, 0x01, 0xca
        .pushsection .rodata; stac; .popsection";
    assert_passes(MODULE, "f", body);
}

#[test]
fn data_labels_and_sections_hide_nothing() {
    // 0xb8 would take the next four bytes as its operand, and 0x06 is invalid.
    assert_fails(MODULE, "f", ".byte 0xb8; g: popfq; nop; nop", "g+0x0");
    assert_fails(MODULE, "f", ".byte 0x06; popfq", "f+0x1");
    assert_fails(MODULE, "f", ".byte 0x0f, 0x01; g: .byte 0xcb", "f+0x0");
    let body = ".pushsection .init.text, \"ax\"; nop; popfq; .popsection";
    assert_fails(MODULE, "f", body, ".init.text+0x1");
}

#[test]
fn the_gate_passes_only_in_our_functions_in_vmlinux() {
    let gate = "stac; mov %rsi, (%rdi); rep movsb; rep stosb; lock cmpxchg %rdx, (%rdi); clac";
    assert_passes(Origin::Vmlinux, "ironheap_write", gate);
    assert_passes(Origin::Vmlinux, "__ilist_add", gate);
    assert_passes(Origin::Vmlinux, "_RNvCs1_14ironheap_linux4gate", gate);
    assert_fails(Origin::Vmlinux, "write", gate, "alone hold the gate");
    assert_fails(MODULE, "ironheap_write", gate, "alone hold the gate");
    let past_its_end = function("ironheap_write", "") + gate;
    assert_eq!(faults(Origin::Vmlinux, &past_its_end).len(), 1);
}

#[test]
fn an_opening_is_short_and_straight() {
    let nops = |count| format!("stac; .fill {count}, 1, 0x90; clac");
    assert_passes(Origin::Vmlinux, "ironheap_f", &nops(8));
    let patched = format!("stac; {} clac", alternative("rep movsb", "call *%rax", "1"));
    for (body, flaw) in [
        ("stac; call ironheap_f; clac", "holds `call`"),
        ("stac; jmp *%rax; clac", "holds `jmp`"),
        ("stac; jne 1f; clac; 1:", "holds `jne`"),
        ("stac; stac; clac", "holds `stac`"),
        ("stac", "holds `ret`"),
        (&nops(9), "still open after 8"),
        (&patched, "an alternative rewrites"),
    ] {
        assert_fails(Origin::Vmlinux, "ironheap_f", body, flaw);
    }
    let source = format!("ironheap_f: stac\n{}", function("other", "clac"));
    assert!(faults(Origin::Vmlinux, &source)[0].contains("outlasts the function"));
}

#[test]
fn only_smaps_own_alternatives_pass() {
    let patch = |replacement, condition| alternative(".fill 8, 1, 0x90", replacement, condition);
    for origin in [Origin::Vmlinux, Origin::OutOfTreeModule] {
        let allowed = patch("stac", SMAP) + &patch("push 8(%rsp); popfq", SMAP);
        assert_passes(origin, "f", &allowed);
        for (replacement, condition, name) in [
            ("stac; clac", "9*32+21", "stac"),
            ("stac", "(1<<16)+9*32+20", "stac"),
            ("popfq", SMAP, "popfq"),
            ("iretq", SMAP, "iretq"),
        ] {
            let body = allowed.clone() + &patch(replacement, condition);
            let expected = format!("ironheap_f+0x10: `{name}` in an alternative");
            assert_fails(origin, "ironheap_f", &body, &expected);
        }
        let unclaimed = allowed + ".pushsection .altinstr_replacement; stac; .popsection";
        assert_fails(origin, "f", &unclaimed, ".altinstr_replacement+0x8");
    }
}

#[test]
fn flags_that_were_just_pushed_may_be_restored() {
    for origin in [Origin::Vmlinux, MODULE] {
        assert_passes(origin, "f", IRET_TO_SELF);
        for (from, to) in [("pushfq", "push %rdi"), ("$1f", "$2f"), ("%cs", "%ds")] {
            assert_fails(origin, "f", &IRET_TO_SELF.replace(from, to), "`iretq`");
        }
    }
    assert_passes(MODULE, "f", "pushfq; popfq; pushfq; sbb %al, %al; popfq");
    for between in ["orl $0x40000, (%rsp)", "add $8, %rsp", "push %rax"] {
        assert_fails(MODULE, "f", &format!("pushfq; {between}; popfq"), "`popfq`");
    }
}

#[test]
fn a_listed_site_is_for_one_instruction_in_one_file() {
    assert_passes(Origin::Vmlinux, "f", "native_irq_return_iret: iretq");
    let past_label = "native_irq_return_iret: nop; next: iretq";
    assert_fails(Origin::Vmlinux, "f", past_label, SITES_FILE);
    assert_fails(Origin::Vmlinux, "verify_cpu", "iretq", SITES_FILE);
    assert_fails(MODULE, "verify_cpu", "popfq", SITES_FILE);
    assert_passes(MODULE, "fastop.llvm.1", "popfq");
    assert_passes(Origin::Vmlinux, "fastop", "popfq");
    assert_fails(Origin::InTreeModule("xfs"), "fastop", "popfq", SITES_FILE);
    assert_fails(Origin::OutOfTreeModule, "fastop", "popfq", "remove it;");
}

#[test]
fn a_site_needs_a_reason() {
    let text = "[[site]]\nsymbols = ['f']\ninstruction = 'popf'\nreason = ' '";
    let error = Sites::parse(text).err().unwrap().to_string();
    assert!(error.ends_with("give the reason for f"), "{error}");
}

#[test]
fn errors_name_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let module = [folder.path().join("stray.ko")];
    let elf = assemble(MODULE, &function("f", "stac"));
    for (content, expected) in [
        (&elf[..], "stray.ko: f+0x0: `stac`: reach user memory"),
        (&elf[..100], "stray.ko for instructions that set AC"),
    ] {
        files::write(&module[0], content).unwrap();
        let error = check_out_of_tree(&module).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let body = alternative("nop; nop; nop", "stac", SMAP) + IRET_TO_SELF;
    let elf = assemble(MODULE, &function("f", &body));
    let is_refused = |elf: &[u8]| faults_in(elf, MODULE, &Sites::default()).is_err();
    assert!(!is_refused(&elf));
    assert!((0..elf.len()).all(|length| is_refused(&elf[..length])));
    for width in [1, 8] {
        let refused = (0..=elf.len() - width).filter(|&offset| {
            let mut damaged = elf.clone();
            damaged[offset..offset + width].fill(0xff);
            is_refused(&damaged)
        });
        assert!(refused.count() > 0);
    }
}
