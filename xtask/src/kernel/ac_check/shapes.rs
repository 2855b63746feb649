// SPDX-License-Identifier: GPL-2.0
//! The sequences of instructions that are recognised by their shape.

use iced_x86::{Code, Instruction, Mnemonic, OpKind, Register};

use super::binary::Binary;
use super::decode::{self, Found, Setter};

/// The most instructions between the gate's `stac` and its `clac`.
const MAX_OPENING: usize = 8;

/// The `clac` that closes the gate after `stac`, or what is wrong with the code between them.
pub fn closing_clac(stac: &Found) -> Result<Instruction, String> {
    for instruction in stac.after().take(MAX_OPENING + 1) {
        if instruction.mnemonic() == Mnemonic::Clac {
            return Ok(instruction);
        }
        if Setter::of(&instruction).is_some() || !falls_through(&instruction) {
            return Err(format!(
                "the gated write holds `{}`",
                decode::name(&instruction)
            ));
        }
    }
    Err(format!(
        "the gate is still open after {MAX_OPENING} instructions"
    ))
}

fn falls_through(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let is_branch = instruction.op0_kind() == OpKind::NearBranch64;
    let leaves = [
        Call, Jmp, Ret, Retf, Int, Int1, Int3, Ud0, Ud1, Ud2, Hlt, Syscall, Sysenter, Sysexit,
        Sysexitq, Sysret, Sysretq, Eretu, Vmcall, Vmmcall, Vmlaunch, Vmresume, Vmrun, INVALID,
    ];
    !is_branch && !leaves.contains(&instruction.mnemonic())
}

/// Whether it stands as it does in the replacement of `stac()` or `smap_restore()`.
pub fn is_user_access(found: &Found) -> bool {
    match (found.setter, found.before.as_slice()) {
        (Setter::Stac, []) => true,
        (Setter::Popf, [push]) => push.mnemonic() == Mnemonic::Push,
        _ => false,
    }
}

/// Whether it loads flags that were saved just before, and so leaves AC as it was.
pub fn restores_own_flags(found: &Found, binary: &Binary) -> bool {
    match found.instruction.code() {
        Code::Popfq => (found.before.iter().rev())
            .find(|instruction| !only_computes(instruction))
            .is_some_and(|instruction| instruction.code() == Code::Pushfq),
        Code::Iretq => is_iret_to_self(found, binary),
        _ => false,
    }
}

/// Whether it is arithmetic that involves neither memory nor the stack pointer.
fn only_computes(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let stack_pointer = [Register::RSP, Register::ESP, Register::SP, Register::SPL];
    [Adc, Add, And, Cmp, Or, Sbb, Sub, Test, Xor].contains(&instruction.mnemonic())
        && instruction.op0_kind() == OpKind::Register
        && instruction.op1_kind() != OpKind::Memory
        && !stack_pointer.contains(&instruction.op0_register())
}

/// The end of `iret_to_self()`: `pushfq; mov %cs, %eax; push %rax; push $1f; iretq; 1:`.
fn is_iret_to_self(iret: &Found, binary: &Binary) -> bool {
    let [.., flags, read_cs, push_cs, push_ip] = iret.before.as_slice() else {
        return false;
    };
    let pushed_address = || {
        let field = push_ip.next_ip() - size_of::<i32>() as u64;
        (binary.relocated(field)).unwrap_or(push_ip.immediate32to64() as u64)
    };
    flags.code() == Code::Pushfq
        && read_cs.code() == Code::Mov_r32m16_Sreg
        && read_cs.op0_kind() == OpKind::Register
        && read_cs.op0_register() != Register::ESP
        && read_cs.op1_register() == Register::CS
        && push_cs.code() == Code::Push_r64
        && push_cs.op0_register() as usize - Register::RAX as usize
            == read_cs.op0_register() as usize - Register::EAX as usize
        && push_ip.code() == Code::Pushq_imm32
        && pushed_address() == iret.instruction.next_ip()
}
