// SPDX-License-Identifier: MIT OR Apache-2.0

//! Which granules of a heap are in use, and where each block starts.

use super::store::{Array, Field, Plain, Store};
use std::ops::Range;

/// The two bits of a granule lie together, so that a small block takes one write.
#[derive(Clone, Copy, Default)]
pub(crate) struct Word {
    used: u64,
    starts: u64,
}

// SAFETY: It is made of integers.
unsafe impl Plain for Word {}

impl Word {
    pub(crate) const GRANULES: usize = u64::BITS as usize;
}

pub(crate) struct Bitmap<'a> {
    store: &'a Store,
    words: &'a [Field<Word>],
}

/// The bits of the word at `index` that stand for granules in `range`, which overlaps it.
fn bits_in(index: usize, range: &Range<usize>) -> u64 {
    let base = index * Word::GRANULES;
    let below = range.start.saturating_sub(base);
    let above = (base + Word::GRANULES).saturating_sub(range.end);
    u64::MAX << below & u64::MAX >> above
}

fn words_of(range: &Range<usize>) -> Range<usize> {
    range.start / Word::GRANULES..range.end.div_ceil(Word::GRANULES)
}

impl<'a> Bitmap<'a> {
    pub(crate) fn new(store: &'a Store, words: Array<Word>) -> Self {
        let words = words.fields(store);
        Self { store, words }
    }

    fn len(&self) -> usize {
        self.words.len() * Word::GRANULES
    }

    /// The first granule in `range` whose bit `select` sets.
    fn first(&self, range: Range<usize>, select: impl Fn(Word) -> u64) -> Option<usize> {
        if range.is_empty() {
            return None;
        }
        words_of(&range).find_map(|index| {
            let bits = select(self.words[index].get()) & bits_in(index, &range);
            (bits != 0).then(|| index * Word::GRANULES + bits.trailing_zeros() as usize)
        })
    }

    /// The first run of `count` free granules at or after `from`.
    pub(crate) fn find_space(&self, mut from: usize, count: usize) -> Option<usize> {
        loop {
            let start = self.first(from..self.len(), |word| !word.used)?;
            let end = Some(start + count).filter(|&end| end <= self.len())?;
            match self.first(start..end, |word| word.used) {
                Some(obstacle) => from = obstacle,
                None => return Some(start),
            }
        }
    }

    pub(crate) fn block_at(&self, start: usize) -> Option<Range<usize>> {
        self.first(start..start + 1, |word| word.starts)?;
        let end = self.first(start + 1..self.len(), |word| word.starts | !word.used);
        Some(start..end.unwrap_or(self.len()))
    }

    pub(crate) fn take(&self, block: Range<usize>) {
        self.update(&block, |index, word, bits| {
            word.used |= bits;
            if index == block.start / Word::GRANULES {
                word.starts |= 1 << (block.start % Word::GRANULES);
            }
        });
    }

    pub(crate) fn release(&self, block: Range<usize>) {
        self.update(&block, |_, word, bits| {
            word.used &= !bits;
            word.starts &= !bits;
        });
    }

    fn update(&self, block: &Range<usize>, edit: impl Fn(usize, &mut Word, u64)) {
        let indices = words_of(block);
        let first = indices.start;
        self.store
            .rewrite(&self.words[indices], |offset, mut word| {
                edit(first + offset, &mut word, bits_in(first + offset, block));
                word
            });
    }
}
