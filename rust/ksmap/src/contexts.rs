// SPDX-License-Identifier: GPL-2.0

//! Copies of those of a task's interrupted contexts that had the gate open.
//!
//! A context that had it shut needs none: it may return with the gate open only if it has a copy.
//! Interrupts of these methods, NMIs included, push and pop in pairs. All is inlined, as it runs
//! where the platform may not call instrumented code.

use core::sync::atomic::{compiler_fence, AtomicUsize, Ordering};
use ironheap_base::{Cell, Store, WritesAnywhere};

/// A store that can write several words for the price of one.
pub trait BulkStore: Store + Sized {
    /// Writes each of `cells`, in any order. The gate opens only once.
    fn set_all<const N: usize>(cells: &[Cell<usize, Self>; N], values: [usize; N]);
}

const WORDS: usize = 21;

/// The error code's word. Entry code overwrites it, and no register is loaded from it.
const ERROR_CODE: usize = 15;
const FLAGS: usize = 18;

/// The flag that opens the gate.
const AC: usize = 1 << 18;

/// Deeper than a task, its page fault, a soft and a hard interrupt and an NMI can go together.
const DEPTH: usize = 11;

/// An interrupted context as x86-64 Linux saves it on a stack, where anyone can write it.
#[repr(transparent)]
pub struct Registers(pub [AtomicUsize; WORDS]);

impl Registers {
    /// Whether it returns with the gate open.
    #[inline(always)]
    pub fn opens_gate(&self) -> bool {
        self.0[FLAGS].load(Ordering::Relaxed) & AC != 0
    }

    #[inline(always)]
    fn place(&self) -> usize {
        core::ptr::from_ref(self) as usize
    }
}

/// All of the copies are in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooDeep;

/// Set in a copy's place if only the gate's flag is to be checked.
const EMULATES: usize = 1;

struct Context<S> {
    /// Of the registers. Zero while the copy is not complete.
    place: Cell<usize, S>,
    words: [Cell<usize, S>; WORDS],
}

/// One task's copies. It is empty when all its bytes are zero.
#[repr(C)]
pub struct SavedContexts<S> {
    depth: Cell<usize, S>,
    copies: [Context<S>; DEPTH],
}

impl<S: WritesAnywhere> Default for SavedContexts<S> {
    fn default() -> Self {
        Self {
            depth: Cell::new(0),
            copies: core::array::from_fn(|_| Context {
                place: Cell::new(0),
                words: core::array::from_fn(|_| Cell::new(0)),
            }),
        }
    }
}

impl<S: BulkStore> SavedContexts<S> {
    /// Keeps a copy of `registers`. If the handler `emulates` an instruction, it may change them.
    #[inline(always)]
    pub fn push(&self, registers: &Registers, emulates: bool) -> Result<(), TooDeep> {
        let depth = self.depth.get();
        let copy = self.copies.get(depth).ok_or(TooDeep)?;
        self.depth.set(depth.wrapping_add(1));
        compiler_fence(Ordering::SeqCst);
        copy.fill(registers);
        compiler_fence(Ordering::SeqCst);
        (copy.place).set(registers.place() | (EMULATES * usize::from(emulates)));
        Ok(())
    }

    /// Whether `registers` need neither [`SavedContexts::restore`] nor [`SavedContexts::pop`].
    #[inline(always)]
    pub fn ignores(&self, registers: &Registers) -> bool {
        self.copy_of(registers).is_none() && !registers.opens_gate()
    }

    /// Undoes any change to `registers` that matters, and says whether there was one.
    #[inline(always)]
    #[must_use]
    pub fn restore(&self, registers: &Registers) -> bool {
        let Some(copy) = self.copy_of(registers) else {
            return registers.opens_gate()
                && registers.0[FLAGS].fetch_and(!AC, Ordering::Relaxed) & AC != 0;
        };
        let mut changed = false;
        if copy.place.get() & EMULATES == 0 {
            // Not `enumerate`, which checks for overflow and so has a way to panic.
            for index in 0..WORDS {
                let (word, saved) = (&registers.0[index], &copy.words[index]);
                if index != ERROR_CODE && word.load(Ordering::Relaxed) != saved.get() {
                    word.store(saved.get(), Ordering::Relaxed);
                    changed = true;
                }
            }
        }
        changed
    }

    /// Takes `registers` as they are now, after the handler has changed them on purpose.
    #[inline(always)]
    pub fn accept(&self, registers: &Registers) {
        if let Some(copy) = self.copy_of(registers) {
            copy.fill(registers);
        }
    }

    /// Drops the copy of `registers`, if there is one.
    #[inline(always)]
    pub fn pop(&self, registers: &Registers) {
        if let Some(copy) = self.copy_of(registers) {
            // First, or an NMI in the next push could take this copy for its own.
            copy.place.set(0);
            compiler_fence(Ordering::SeqCst);
            self.depth.set(self.depth.get().wrapping_sub(1));
        }
    }

    /// Drops every copy, for a task that will not return to those contexts.
    pub fn abandon(&self) {
        self.copies.iter().for_each(|copy| copy.place.set(0));
        compiler_fence(Ordering::SeqCst);
        self.depth.set(0);
    }

    #[inline(always)]
    fn copy_of(&self, registers: &Registers) -> Option<&Context<S>> {
        let newest = self.copies.get(self.depth.get().wrapping_sub(1))?;
        (newest.place.get() & !EMULATES == registers.place()).then_some(newest)
    }
}

impl<S: BulkStore> Context<S> {
    #[inline(always)]
    fn fill(&self, registers: &Registers) {
        let word = |index: usize| registers.0[index].load(Ordering::Relaxed);
        S::set_all(&self.words, core::array::from_fn(word))
    }
}
