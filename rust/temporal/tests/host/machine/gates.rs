// SPDX-License-Identifier: GPL-2.0

//! The three gates, with the keys and the bits that Linux gives them.

use super::{on_each_cpu, Flaw};
use ironheap_temporal::{Gate, Key, KeyRegister, Keys, Unmap};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GateKind {
    Unmap,
    Pku,
    Pks,
}

pub const GATES: [GateKind; 3] = [GateKind::Unmap, GateKind::Pku, GateKind::Pks];

struct Register<const FIRST: u8, const LASTING: u8>;

impl<const FIRST: u8, const LASTING: u8> KeyRegister for Register<FIRST, LASTING> {
    const FIRST: Key = Key(FIRST);
    const LASTING: Key = Key(LASTING);

    fn load_everywhere(&self, rights: u32) {
        on_each_cpu(Flaw::LoadSkipsACpu, |hardware, cpu| {
            hardware.load_rights(cpu, rights)
        });
    }
}

impl GateKind {
    pub fn gate(self) -> &'static dyn Gate {
        match self {
            Self::Unmap => &Unmap,
            Self::Pku => &Keys(Register::<12, 15>),
            Self::Pks => &Keys(Register::<1, 0>),
        }
    }

    /// What each key register starts with. Without keys, no CPU enforces any.
    pub fn first_rights(self) -> u32 {
        match self {
            Self::Unmap => 0,
            Self::Pku | Self::Pks => self.gate().first_closed().closed(),
        }
    }

    /// Writable, accessed, dirty and not executable, and either user or global.
    pub fn page_bits(self) -> u64 {
        1 << 63 | 0x62 | if self == Self::Pku { 0x4 } else { 0x100 }
    }
}
