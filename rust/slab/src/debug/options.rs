// SPDX-License-Identifier: GPL-2.0

//! The value of `slab_debug=`: blocks of `LETTERS[,NAME]...`, with `;` between them.

use crate::policy::Debugging;

/// What the options ask of one cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    /// Its checks.
    pub debugging: Debugging,
    /// Whether its allocations may be made to fail.
    pub fault_injection: bool,
    /// Whether a block names it.
    pub is_named: bool,
}

impl Choice {
    const ALL: Self = Self {
        debugging: Debugging::ALL,
        fault_injection: false,
        is_named: false,
    };

    /// Says whether `letter` means anything.
    fn apply(&mut self, letter: u8) -> bool {
        match letter.to_ascii_uppercase() {
            b'F' => self.debugging.free_list = true,
            b'Z' => self.debugging.red_zones = true,
            b'P' => self.debugging.poison = true,
            b'U' => self.debugging.store_user = true,
            b'A' => self.fault_injection = true,
            b'-' => *self = Self::default(),
            _ => return false,
        }
        true
    }
}

struct Block<'a> {
    letters: &'a [u8],
    names: Option<&'a [u8]>,
}

impl Block<'_> {
    fn choice(&self) -> Choice {
        if self.letters.is_empty() {
            return Choice::ALL;
        }
        let mut choice = Choice::default();
        for &letter in self.letters {
            choice.apply(letter);
        }
        choice
    }

    /// A `*` stands for all that follows it.
    fn names(&self, cache: &[u8]) -> bool {
        let matches = |pattern| match split_at_first(b'*', pattern) {
            (start, Some(_)) => cache.starts_with(start),
            (whole, None) => cache == whole,
        };
        (self.names).is_some_and(|names| names.split(|&byte| byte == b',').any(matches))
    }
}

fn split_at_first(separator: u8, text: &[u8]) -> (&[u8], Option<&[u8]>) {
    let mut parts = text.splitn(2, |&byte| byte == separator);
    (parts.next().unwrap_or_default(), parts.next())
}

/// The text after `slab_debug=`. If it is empty, it asks for every check in every cache.
#[derive(Clone, Copy, Debug)]
pub struct DebugOptions<'a>(pub &'a [u8]);

impl<'a> DebugOptions<'a> {
    /// The first block that names `cache`, or else the last that names none, if there is either.
    pub fn choice_for(self, cache: &[u8]) -> Option<Choice> {
        if self.0.is_empty() {
            return Some(Choice::ALL);
        }
        if let Some(block) = self.blocks().find(|block| block.names(cache)) {
            return Some(Choice {
                is_named: true,
                ..block.choice()
            });
        }
        let general = self.blocks().filter(|block| block.names.is_none());
        general.last().map(|block| block.choice())
    }

    /// Whether any cache could have its users recorded.
    pub fn stores_users(self) -> bool {
        self.0.is_empty()
            || self
                .blocks()
                .any(|block| block.choice().debugging.store_user)
    }

    /// The letters that are ignored.
    pub fn unknown_letters(self) -> impl Iterator<Item = u8> + 'a {
        let letters = self.blocks().flat_map(|block| block.letters).copied();
        letters.filter(|&letter| !Choice::default().apply(letter))
    }

    fn blocks(self) -> impl Iterator<Item = Block<'a>> {
        let blocks = self.0.split(|&byte| byte == b';');
        blocks.filter(|block| !block.is_empty()).map(|block| {
            let (letters, names) = split_at_first(b',', block);
            Block { letters, names }
        })
    }
}
