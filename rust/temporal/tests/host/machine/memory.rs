// SPDX-License-Identifier: GPL-2.0

//! RAM and its page allocator. Only the words that are not zero take space.

use super::Config;
use ironheap_base::{Frame, MAX_ORDER, PAGE_SIZE};
use ironheap_temporal::{PageFacts, PageKind};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;

const GRANULE: usize = 512;
const ORDERS: usize = MAX_ORDER as usize + 1;

/// As in Linux, no fact is about more pages than this.
const MOST_PAGES: usize = 64;

#[derive(Clone)]
struct Granule {
    /// Of all its pages, unless they have kinds of their own.
    kind: PageKind,
    kinds: Option<Box<[PageKind; GRANULE]>>,
    /// How many are not zero.
    words: u32,
}

/// It hands out its last frames first. Each order has granules of its own.
#[derive(Default)]
struct Node {
    unused: Range<usize>,
    unused_of_order: [Range<usize>; ORDERS],
    free: [Vec<usize>; ORDERS],
}

#[derive(Default)]
pub struct Memory {
    granules: Vec<Granule>,
    /// By physical address.
    words: BTreeMap<usize, usize>,
    nodes: Vec<Node>,
    pub used_bytes: usize,
    /// Those that have left the direct map.
    pub hidden: Vec<Frame>,
}

thread_local! {
    static MEMORY: RefCell<Memory> = RefCell::default();
    /// A frame that is known to hold only zeros, and not to be poisoned.
    static BLANK: Cell<Option<Frame>> = const { Cell::new(None) };
}

#[inline(always)]
pub fn with<R>(work: impl FnOnce(&mut Memory) -> R) -> R {
    BLANK.set(None);
    MEMORY.with_borrow_mut(work)
}

/// A scan reads a page in parts, and nearly all pages are so.
#[inline(always)]
pub(super) fn is_blank(frame: Frame) -> bool {
    BLANK.get() == Some(frame) || check_blank(frame)
}

fn check_blank(frame: Frame) -> bool {
    let is_blank = with(|memory| {
        assert!(
            memory.kind(frame) != PageKind::Poisoned,
            "the machine halts"
        );
        let start = frame.0 * PAGE_SIZE;
        memory.first_word(start..start + PAGE_SIZE).is_none()
    });
    BLANK.set(is_blank.then_some(frame));
    is_blank
}

pub(super) fn frames_of_node(config: &Config, node: usize) -> Range<usize> {
    let frames = config.ram / PAGE_SIZE / config.nodes;
    node * frames..(node + 1) * frames
}

pub(super) fn reset(config: &Config) {
    let free = Granule {
        kind: PageKind::Free,
        kinds: None,
        words: 0,
    };
    let mut memory = Memory {
        granules: vec![free; config.ram / PAGE_SIZE / GRANULE],
        ..Memory::default()
    };
    for node in 0..config.nodes {
        let mut unused = frames_of_node(config, node);
        let struct_pages = unused.len() / 64 * usize::from(config.has_struct_pages);
        memory.set_kind(Frame(unused.start), struct_pages, PageKind::Kernel);
        memory.used_bytes += struct_pages * PAGE_SIZE;
        unused.start += struct_pages;
        memory.nodes.push(Node {
            unused,
            ..Node::default()
        });
    }
    with(|old| *old = memory)
}

impl Memory {
    /// A zeroed block. The last to be freed comes first, so that frames are soon used again.
    pub(super) fn take(&mut self, node: usize, order: u8, kind: PageKind) -> Frame {
        let (node, pages) = (&mut self.nodes[node], 1 << order);
        let first = node.free[usize::from(order)].pop().unwrap_or_else(|| {
            let unused = &mut node.unused_of_order[usize::from(order)];
            if unused.start == unused.end {
                assert!(node.unused.len() >= 1 << MAX_ORDER, "out of memory");
                *unused = node.unused.end - (1 << MAX_ORDER)..node.unused.end;
                node.unused.end = unused.start;
            }
            unused.start += pages;
            unused.start - pages
        });
        self.set_kind(Frame(first), pages, kind);
        self.wipe(first * PAGE_SIZE..(first + pages) * PAGE_SIZE);
        self.used_bytes += pages * PAGE_SIZE;
        Frame(first)
    }

    /// Its contents stay.
    pub(super) fn give_back(&mut self, first: Frame, order: u8) {
        assert_ne!(self.kind(first), PageKind::Free, "a page is freed twice");
        self.set_kind(first, 1 << order, PageKind::Free);
        self.used_bytes -= PAGE_SIZE << order;
        let node = first.0 / (self.granules.len() * GRANULE / self.nodes.len());
        self.nodes[node].free[usize::from(order)].push(first.0);
    }

    /// The frames are whole granules, or lie in one.
    pub fn set_kind(&mut self, Frame(first): Frame, pages: usize, kind: PageKind) {
        if pages % GRANULE == 0 {
            for granule in &mut self.granules[first / GRANULE..][..pages / GRANULE] {
                (granule.kind, granule.kinds) = (kind, None);
            }
            return;
        }
        let granule = &mut self.granules[first / GRANULE];
        let kinds = (granule.kinds).get_or_insert_with(|| Box::new([granule.kind; GRANULE]));
        kinds[first % GRANULE..][..pages].fill(kind);
    }

    #[inline]
    pub fn kind(&self, Frame(frame): Frame) -> PageKind {
        let granule = &self.granules[frame / GRANULE];
        (granule.kinds.as_ref()).map_or(granule.kind, |kinds| kinds[frame % GRANULE])
    }

    #[inline]
    pub(super) fn facts(&self, frame: Frame) -> PageFacts {
        let (kind, most) = (self.kind(frame), MOST_PAGES - frame.0 % MOST_PAGES);
        let pages = match &self.granules[frame.0 / GRANULE].kinds {
            _ if matches!(kind, PageKind::Kernel | PageKind::Slab) => 1,
            Some(kinds) => {
                let rest = kinds[frame.0 % GRANULE..][..most].iter();
                rest.take_while(|&&other| other == kind).count()
            }
            None => most,
        };
        PageFacts { kind, pages }
    }

    pub(super) fn load(&self, place: usize) -> usize {
        self.words.get(&place).copied().unwrap_or(0)
    }

    pub(super) fn store(&mut self, place: usize, word: usize) {
        let old = match word {
            0 => self.words.remove(&place),
            _ => self.words.insert(place, word),
        };
        let words = &mut self.granules[place / PAGE_SIZE / GRANULE].words;
        *words = *words + u32::from(word != 0) - u32::from(old.is_some());
    }

    /// The first word in `places` that is not zero, and its place. They are in one block.
    #[inline]
    pub(super) fn first_word(&self, places: Range<usize>) -> Option<(usize, usize)> {
        let words_at = |place: usize| self.granules[place / PAGE_SIZE / GRANULE].words;
        if words_at(places.start) == 0 && words_at(places.end - 1) == 0 {
            return None;
        }
        self.words
            .range(places)
            .next()
            .map(|(&place, &word)| (place, word))
    }

    pub(super) fn wipe(&mut self, places: Range<usize>) {
        while let Some((place, _)) = self.first_word(places.clone()) {
            self.store(place, 0);
        }
    }
}
