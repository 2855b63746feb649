// SPDX-License-Identifier: GPL-2.0

//! Logs which of a module's boxes and vectors share a page. It knows nothing of Ironheap.

use core::mem::MaybeUninit;
use kernel::page::PAGE_SIZE;
use kernel::prelude::*;

module! {
    type: Kinds,
    name: "rust_kinds",
    description: "Shows which kinds of Rust objects share a page",
    license: "GPL",
}

const COUNT: usize = 64;
const WORDS: usize = 8;

/// It has the same size for any `T` of one word.
struct Record<T> {
    _first: T,
    _rest: [u64; WORDS - 1],
}

type Boxed<T> = KBox<MaybeUninit<Record<T>>>;

/// One allocation of each kind. They are made in turn, and so would be neighbours.
struct Round {
    data: Boxed<u64>,
    pointer: Boxed<*const u8>,
    function: Boxed<fn(u32) -> u32>,
    data_vector: KVec<u64>,
    pointer_vector: KVec<*const u8>,
}

impl Round {
    fn new() -> Result<Self> {
        Ok(Self {
            data: KBox::new_uninit(GFP_KERNEL)?,
            pointer: KBox::new_uninit(GFP_KERNEL)?,
            function: KBox::new_uninit(GFP_KERNEL)?,
            data_vector: KVec::with_capacity(WORDS, GFP_KERNEL)?,
            pointer_vector: KVec::with_capacity(WORDS, GFP_KERNEL)?,
        })
    }
}

fn compare<A, B>(
    rounds: &[Round],
    names: &str,
    one: fn(&Round) -> *const A,
    other: fn(&Round) -> *const B,
) {
    let has_other = |page| (rounds.iter()).any(|it| other(it) as usize / PAGE_SIZE == page);
    let is_shared = (rounds.iter()).any(|it| has_other(one(it) as usize / PAGE_SIZE));
    let verdict = if is_shared { "together" } else { "apart" };
    pr_info!("{}: {}\n", names, verdict);
}

struct Kinds;

impl kernel::Module for Kinds {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let mut rounds = KVec::with_capacity(COUNT, GFP_KERNEL)?;
        for _ in 0..COUNT {
            rounds.push(Round::new()?, GFP_KERNEL)?;
        }
        let data = |it: &Round| it.data.as_ptr();
        let pointer = |it: &Round| it.pointer.as_ptr();
        let function = |it: &Round| it.function.as_ptr();
        let data_vector = |it: &Round| it.data_vector.as_ptr();
        let pointer_vector = |it: &Round| it.pointer_vector.as_ptr();

        compare(&rounds, "data and pointer", data, pointer);
        compare(&rounds, "data and function", data, function);
        compare(&rounds, "box and vector of data", data, data_vector);
        compare(
            &rounds,
            "box and vector of pointers",
            pointer,
            pointer_vector,
        );
        compare(&rounds, "two vectors", data_vector, pointer_vector);
        Ok(Self)
    }
}
