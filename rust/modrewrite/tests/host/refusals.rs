// SPDX-License-Identifier: GPL-2.0

//! Code that cannot be made safe is refused by name.

use modrewrite::{rewrite, Mode, Reason, Refused};

use crate::compile::{compile, DRIVER};

/// `f` is in assembly, and has its address taken.
fn assembly(body: &str) -> String {
    let function = format!(".text; .type f, @function; f: {body}; .size f, . - f");
    format!("asm({function:?}); void f(void); void *pointer = f;")
}

#[track_caller]
fn assert_refused(object: &[u8], mode: Mode, symbol: &str, reason: Reason) {
    let error = rewrite(object, mode).err().expect("it was accepted");
    let Refused(refusals) = error.downcast_ref().unwrap_or_else(|| panic!("{error:#}"));
    let found = refusals
        .iter()
        .map(|it| (it.place.split('+').next().unwrap(), it.reason));
    assert_eq!(Vec::from_iter(found), [(symbol, reason)]);
}

#[track_caller]
fn cannot_be_placed(source: &str, symbol: &str, reason: Reason) {
    let object = compile(source);
    assert_refused(&object, Mode::Move, symbol, reason);
    assert_refused(&object, Mode::Place, symbol, reason);
}

#[track_caller]
fn can_only_be_placed(source: &str, symbol: &str, reason: Reason) {
    let object = compile(source);
    assert_refused(&object, Mode::Move, symbol, reason);
    rewrite(&object, Mode::Place).unwrap();
}

#[track_caller]
fn keeps_plain_returns(body: &str, reason: Reason) {
    let rewritten = rewrite(&compile(&assembly(body)), Mode::Move).unwrap();
    assert_eq!(rewritten.plain_returns.map(|it| it.reason), Some(reason));
}

#[test]
fn a_variadic_function_may_be_called_directly_but_not_wrapped() {
    let source = "void use(__builtin_va_list);
        __attribute__((noinline)) void say(int n, ...) {
            __builtin_va_list rest; __builtin_va_start(rest, n); use(rest);
        }";
    let caller = "void caller(void) { say(1, 2); } void *pointer = caller;";
    let direct = compile(&format!("{source} {caller}"));
    rewrite(&direct, Mode::Move).unwrap();
    let wrapped = format!("{source} void *pointer = say;");
    can_only_be_placed(&wrapped, "say", Reason::ArgumentsByAddress);
}

#[test]
fn more_stack_arguments_than_a_wrapper_forwards() {
    let source = "struct big { long words[17]; };
        long last(struct big big) { return big.words[16]; } void *pointer = last;";
    can_only_be_placed(source, "last", Reason::TooManyArguments);
}

#[test]
fn a_stack_access_that_objtool_has_not_described() {
    let source = assembly("movq 8(%rsp), %rax; jmp __x86_return_thunk");
    can_only_be_placed(&source, "f", Reason::NoUnwindData);
}

#[test]
fn a_thread_that_ends_without_returning() {
    let source = "void kthread_exit(long); void thread(void) { kthread_exit(0); }";
    can_only_be_placed(source, "thread", Reason::ThreadExit);
}

#[test]
fn noinstr_code() {
    let source = "__attribute__((section(\".noinstr.text\"))) void early(void) {}";
    can_only_be_placed(source, ".noinstr.text", Reason::Uninstrumentable);
}

#[test]
fn a_pointer_inside_a_function() {
    let body = "nop; 1: ud2; .pushsection .rodata; table: .quad 1b; .popsection";
    cannot_be_placed(&assembly(body), "table", Reason::InnerPointer);
}

#[test]
fn data_among_the_code() {
    cannot_be_placed(&assembly("nop; .byte 0x06, 0x07"), "f", Reason::NotCode);
    cannot_be_placed(
        &assembly("nop; .quad jiffies"),
        "f",
        Reason::StrayRelocation,
    );
}

#[test]
fn a_branch_into_an_instruction() {
    let body = "jmp 1f + 1; 1: movl $0x90909090, %eax; ud2";
    cannot_be_placed(&assembly(body), "f", Reason::StrayBranch);
}

#[test]
fn a_call_for_ftrace() {
    cannot_be_placed(&assembly("call __fentry__; ud2"), "f", Reason::Instrumented);
}

#[test]
fn functions_that_bpf_may_call() {
    let body = "ud2; .pushsection .BTF_ids, \"a\"; .long 0; .popsection";
    cannot_be_placed(&assembly(body), ".BTF_ids", Reason::CalledByName);
}

#[test]
fn operands_that_cannot_run_out_of_line() {
    cannot_be_placed(&assembly("jmp *hook(%rip)"), "f", Reason::Operand);
    cannot_be_placed(&assembly("leal f(%rip), %eax; ud2"), "f", Reason::Operand);
    let with_fixup = "1: movl jiffies(%rip), %eax; 2: ud2
        .pushsection __ex_table, \"a\"; .long 1b - ., 2b - ., 1; .popsection";
    cannot_be_placed(&assembly(with_fixup), "f", Reason::Operand);
}

#[test]
fn a_fixup_that_does_not_move() {
    let body = "1: movl (%rdi), %eax; ud2
        .pushsection .init.text, \"ax\"; 2: ud2; .popsection
        .pushsection __ex_table, \"a\"; .long 1b - ., 2b - ., 1; .popsection";
    cannot_be_placed(&assembly(body), "f", Reason::SplitPair);
}

#[test]
fn assembly_with_habits_of_its_own_moves_without_encryption() {
    let helper = "jmp __x86_return_thunk; .type g, @function; g:";
    let uses_r11 = format!("movq $1, %r11; call g; {helper} movq %r11, %rax; ud2");
    let uses_carry = format!("call g; setc %al; {helper} stc; jmp __x86_return_thunk");
    keeps_plain_returns(&uses_r11, Reason::OwnConvention);
    keeps_plain_returns(&uses_carry, Reason::OwnConvention);
    keeps_plain_returns("ret", Reason::BareReturn);
    keeps_plain_returns(
        "call 1f; int3; 1: jmp __x86_return_thunk",
        Reason::InnerCall,
    );
}

#[test]
fn files_that_are_not_for_it() {
    let complaint = |bytes: &[u8]| format!("{:#}", rewrite(bytes, Mode::Move).err().unwrap());
    let rewritten = rewrite(&DRIVER, Mode::Move).unwrap().bytes;
    let signed = [&DRIVER[..], b"~Module signature appended~\n"].concat();
    let with_got = compile(&assembly("movq jiffies@GOTPCREL(%rip), %rax"));
    assert!(complaint(b"obj-m := x.o").contains("not a 64-bit little-endian ELF"));
    assert!(complaint(&DRIVER[..DRIVER.len() - 1]).contains("it is damaged"));
    assert!(complaint(&rewritten).contains("rewritten already"));
    assert!(complaint(&signed).contains("it is signed"));
    assert!(complaint(&with_got).contains("Linux does not load the relocation"));
}
