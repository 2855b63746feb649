// SPDX-License-Identifier: GPL-2.0

//! The format between `modrewrite` and the loader.
//!
//! A rewritten module runs at its load address as it is. Its *plan* lists the edits that let its
//! code run from anywhere else. The loader makes them after it has relocated the module, and before
//! Linux's own patchers run. They are plain bytes, since all that they refer to lies in [`TEXT`].
//!
//! A plan is a [`Header`] and then [`Edit`]s, in little-endian order and without padding. A later
//! edit may overwrite an earlier one.

use core::ffi::CStr;
use core::mem::size_of;
use core::ops::BitOr;
use ironheap_base::{Address, PAGE_SIZE};

/// The plan's section. It is not loaded.
pub const PLAN: &CStr = c".ironheap.plan";
/// The code that moves, in whole pages, and then the wrappers. In an alias, the page after the
/// code is the generation's own and starts with its key.
pub const TEXT: &CStr = c".text";
/// The address of each function outside the alias that the code calls. It is read-only.
pub const GOT: &CStr = c".ironheap.got";
/// One constant: the address of the word in which wrappers find the current generation.
pub const CURRENT: &CStr = c".ironheap.current";
/// Linux's table of alternatives.
pub const ALTERNATIVES: &CStr = c".altinstructions";

/// The tables of places that Linux would patch in ways that work only at the load address, with
/// the size of an entry. Those for code that moves come last, so that the loader can cut them off.
pub const SITE_TABLES: [(&CStr, usize); 5] = [
    (c".retpoline_sites", 4),
    (c".return_sites", 4),
    (c".call_sites", 4),
    (c".static_call_sites", 8),
    (c".smp_locks", 4),
];

/// The kernel has `ironheap_call_N` for each of these: it forwards N words of stack arguments.
pub const FORWARDED_WORDS: [usize; 4] = [0, 2, 8, 16];

const MAGIC: [u8; 8] = *b"Ironheap";
const VERSION: u32 = 1;
const NO_SLOT: u32 = u32::MAX;

/// How a module is going to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunFlags(pub u8);

impl RunFlags {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// It keeps moving. Otherwise it is placed once.
    pub const MOVES: Self = Self(1);
    /// Its return addresses are encrypted.
    pub const ENCRYPTS: Self = Self(2);
    /// It must not use indirect branches.
    pub const RETPOLINE: Self = Self(4);
    /// It must return only from the upper half of a cache line.
    pub const RETURN_THUNK: Self = Self(8);
    /// Every flag.
    pub const ALL: Self = Self(15);

    /// Whether each of `others` is in the set.
    pub const fn has(self, others: Self) -> bool {
        self.0 & others.0 == others.0
    }

    /// The set if `holds`, else the empty one.
    pub const fn only_if(self, holds: bool) -> Self {
        Self(if holds { self.0 } else { 0 })
    }

    /// What debugfs calls a module that runs so.
    pub const fn describe(self) -> &'static CStr {
        if self.has(Self::ENCRYPTS) {
            c"encrypted"
        } else if self.has(Self::MOVES) {
            c"moving"
        } else {
            c"placed"
        }
    }
}

impl BitOr for RunFlags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Why a plan cannot be followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanError {
    /// It is no plan, or one of another version.
    WrongVersion,
    /// It ends too early, or holds an impossible value.
    Damaged,
    /// It names a place that the module does not have.
    Mismatch,
}

impl PlanError {
    /// For the log.
    pub const fn describe(self) -> &'static CStr {
        match self {
            Self::WrongVersion => c"its plan is from another version of modrewrite",
            Self::Damaged => c"its plan is damaged",
            Self::Mismatch => c"its plan does not fit its sections",
        }
    }
}

/// What a plan says of the whole module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// How much of [`TEXT`] moves.
    pub code_pages: u32,
    /// Which of [`RunFlags::MOVES`] and [`RunFlags::ENCRYPTS`] are safe.
    pub supported: RunFlags,
    /// For each of [`SITE_TABLES`], the entries for code that does not move.
    pub fixed_sites: [u32; SITE_TABLES.len()],
}

impl Header {
    /// Writes the start of a plan.
    pub fn encode(&self, out: &mut impl Extend<u8>) {
        out.extend(MAGIC);
        let words = [VERSION, self.code_pages, self.supported.0.into()];
        for word in words.into_iter().chain(self.fixed_sites) {
            out.extend(word.to_le_bytes());
        }
    }

    /// The size of the code that moves.
    pub const fn code_bytes(&self) -> usize {
        self.code_pages as usize * PAGE_SIZE
    }

    /// What is `wanted`, less what the module cannot do. Only code that moves has keys.
    pub fn grant(&self, wanted: RunFlags) -> RunFlags {
        let can = |flag| wanted.has(flag) && self.supported.has(flag);
        RunFlags(wanted.0 & (RunFlags::RETPOLINE | RunFlags::RETURN_THUNK).0)
            | RunFlags::MOVES.only_if(can(RunFlags::MOVES))
            | RunFlags::ENCRYPTS.only_if(can(RunFlags::MOVES | RunFlags::ENCRYPTS))
    }
}

/// The section that an edit changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// [`TEXT`]
    Text,
    /// [`ALTERNATIVES`]
    Alternatives,
}

/// Bytes to write if all the flags `when` hold, and none of `unless`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edit<'a> {
    /// The section.
    pub target: Target,
    /// The place in it.
    pub offset: u32,
    /// What must hold.
    pub when: RunFlags,
    /// What must not.
    pub unless: RunFlags,
    /// A slot of the [`GOT`]. If no indirect branch may land where it leads, as under IBT, then
    /// [`RunFlags::RETPOLINE`] holds for this edit.
    pub slot: Option<u32>,
    /// At most 255.
    pub bytes: &'a [u8],
}

impl<'a> Edit<'a> {
    /// Appends it to a plan.
    pub fn encode(&self, out: &mut impl Extend<u8>) {
        out.extend(self.offset.to_le_bytes());
        out.extend(self.slot.unwrap_or(NO_SLOT).to_le_bytes());
        let length = self.bytes.len() as u8;
        out.extend([self.target as u8, self.when.0, self.unless.0, length]);
        out.extend(self.bytes.iter().copied());
    }

    fn decode(reader: &mut Reader<'a>) -> Result<Self, PlanError> {
        let (offset, slot) = (reader.word()?, reader.word()?);
        let [target, when, unless, length] = reader.array()?;
        if !RunFlags::ALL.has(RunFlags(when | unless)) {
            return Err(PlanError::Damaged);
        }
        let targets = [Target::Text, Target::Alternatives];
        Ok(Self {
            target: *targets.get(usize::from(target)).ok_or(PlanError::Damaged)?,
            offset,
            when: RunFlags(when),
            unless: RunFlags(unless),
            slot: Some(slot).filter(|&slot| slot != NO_SLOT),
            bytes: reader.take(length.into())?,
        })
    }
}

/// A module's sections, after relocation. One that it lacks is empty.
pub struct Sections<'a> {
    /// [`TEXT`]
    pub text: &'a mut [u8],
    /// [`ALTERNATIVES`]
    pub alternatives: &'a mut [u8],
    /// [`GOT`]
    pub got: &'a [u8],
}

/// Checks where the loader has put [`TEXT`] and [`CURRENT`], and the size of the latter.
pub fn check_addresses(
    text: Address,
    current: Address,
    current_bytes: usize,
) -> Result<(), PlanError> {
    let word = size_of::<usize>();
    let fits = text.0 % PAGE_SIZE == 0 && current.0 % word == 0 && current_bytes == word;
    fits.then_some(()).ok_or(PlanError::Mismatch)
}

/// A plan whose header has been read.
pub struct Plan<'a> {
    /// What it says of the whole module.
    pub header: Header,
    edits: &'a [u8],
}

impl<'a> Plan<'a> {
    /// `bytes` are those of [`PLAN`].
    pub fn parse(bytes: &'a [u8]) -> Result<Self, PlanError> {
        let mut reader = Reader(bytes);
        if reader.array()? != MAGIC || reader.word()? != VERSION {
            return Err(PlanError::WrongVersion);
        }
        let mut header = Header {
            code_pages: reader.word()?,
            supported: RunFlags(reader.word()?.try_into().map_err(|_| PlanError::Damaged)?),
            fixed_sites: [0; SITE_TABLES.len()],
        };
        for count in &mut header.fixed_sites {
            *count = reader.word()?;
        }
        if header.code_pages == 0 || !(RunFlags::MOVES | RunFlags::ENCRYPTS).has(header.supported) {
            return Err(PlanError::Damaged);
        }
        let edits = reader.0;
        Ok(Self { header, edits })
    }

    /// Makes the edits that `flags` call for. After an error, the module must not run.
    pub fn apply(
        &self,
        flags: RunFlags,
        sections: Sections<'_>,
        may_branch_to: impl Fn(u64) -> bool,
    ) -> Result<(), PlanError> {
        if sections.text.len() < self.header.code_bytes() {
            return Err(PlanError::Mismatch);
        }
        let mut reader = Reader(self.edits);
        while !reader.0.is_empty() {
            let edit = Edit::decode(&mut reader)?;
            let mut flags = flags;
            if let Some(slot) = edit.slot {
                let rest = sections.got.get(slot as usize * 8..);
                let address = rest
                    .and_then(<[u8]>::first_chunk)
                    .ok_or(PlanError::Mismatch)?;
                let is_barred = !may_branch_to(u64::from_le_bytes(*address));
                flags = flags | RunFlags::RETPOLINE.only_if(is_barred);
            }
            let section = match edit.target {
                Target::Text => &mut *sections.text,
                Target::Alternatives => &mut *sections.alternatives,
            };
            let start = edit.offset as usize;
            let place =
                (section.get_mut(start..start + edit.bytes.len())).ok_or(PlanError::Mismatch)?;
            if flags.has(edit.when) && flags.0 & edit.unless.0 == 0 {
                place.copy_from_slice(edit.bytes);
            }
        }
        Ok(())
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], PlanError> {
        let taken = self.0.get(..length).ok_or(PlanError::Damaged)?;
        self.0 = &self.0[length..];
        Ok(taken)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], PlanError> {
        self.take(N)?.try_into().map_err(|_| PlanError::Damaged)
    }

    fn word(&mut self) -> Result<u32, PlanError> {
        self.array().map(u32::from_le_bytes)
    }
}
