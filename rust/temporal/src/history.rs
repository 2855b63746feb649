// SPDX-License-Identifier: GPL-2.0

//! What the slabs were that lay in closed cells, and who allocated and freed their objects.
//!
//! Only reports and debuggers read this, so it is a log that is cheap to write, and a lack of memory loses a
//! record and nothing else. A record is for up to 128 slots of one slab. Their objects have had few
//! different *lives*, which are pairs of callers, so it lists those once:
//!
//! ```text
//! | where, which cache | the slots | each life ... | 0 to 8 bits for each slot: which life ... |
//! ```

use crate::crew::Crew;
use crate::origins::{Origins, ORIGIN_BITS};
use crate::raw::chain::{Chain, Retired};
use crate::raw::machine::{share_out, Machine};
use crate::raw::pages::{zeroed, Plain};
use crate::windows::Windows;
use core::ffi::CStr;
use core::iter;
use core::num::NonZeroU32;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use ironheap_base::{Address, Name, PAGE_SHIFT};
use ironheap_slab::{Caller, DeadSlab, History, Platform, Track};

const SLOTS_IN_RECORD: usize = 128;
const HEADER_WORDS: usize = 2;

/// What is known of the object that a closed address was in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epitaph {
    /// Its cache.
    pub cache: Option<Name>,
    /// Its last life. A track has only its stack.
    pub history: History,
}

/// The first two words of a record.
#[derive(Clone, Copy)]
struct Header {
    /// The slab's first page, counted from the start of the windows so that it is no pointer.
    page: usize,
    origin: usize,
    has_stacks: bool,
    stride: usize,
    first_slot: usize,
    slots: usize,
    lives: usize,
}

impl Header {
    #[inline(always)]
    fn pack(&self) -> [u64; HEADER_WORDS] {
        [
            (self.page << ORIGIN_BITS | self.origin) << 1 | usize::from(self.has_stacks),
            self.stride << 32 | self.first_slot << 16 | self.slots << 8 | self.lives,
        ]
        .map(|word| word as u64)
    }

    #[inline(always)]
    fn unpack(words: &[AtomicU64]) -> Option<Self> {
        let [first, second] = [words.first()?, words.get(1)?].map(|it| it.load(Relaxed) as usize);
        Some(Self {
            page: first >> (ORIGIN_BITS + 1),
            origin: first >> 1 & ((1 << ORIGIN_BITS) - 1),
            has_stacks: first & 1 != 0,
            stride: second >> 32,
            first_slot: second >> 16 & 0xffff,
            slots: second >> 8 & 0xff,
            lives: second & 0xff,
        })
    }

    /// The bits for each slot. No slot's lie in two words.
    #[inline(always)]
    fn width(&self) -> usize {
        match self.lives {
            0..=1 => 0,
            2 => 1,
            3..=4 => 2,
            5..=16 => 4,
            _ => 8,
        }
    }

    #[inline(always)]
    fn words(&self) -> usize {
        HEADER_WORDS + self.lives + (self.slots * self.width()).div_ceil(64)
    }
}

fn records(mut words: &[AtomicU64]) -> impl Iterator<Item = (Header, &[AtomicU64])> {
    iter::from_fn(move || {
        let header = Header::unpack(words)?;
        let record = words.get(..header.words())?;
        words = words.get(header.words()..)?;
        Some((header, record))
    })
}

/// The different lives of one record, as they are collected.
pub(crate) struct Lives {
    lives: [u64; SLOTS_IN_RECORD],
    of_slot: [u8; SLOTS_IN_RECORD],
    /// Where a life with that hash may be. A search would be mispredicted for most slots.
    by_hash: [u8; 256],
}

impl Lives {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self {
            lives: [0; SLOTS_IN_RECORD],
            of_slot: [0; SLOTS_IN_RECORD],
            by_hash: [0; 256],
        }
    }

    /// Says how many lives the `slots` have had. Where two hashes collide, some count twice.
    #[inline(always)]
    fn collect(&mut self, slots: impl Iterator<Item = u64>) -> usize {
        let mut count = 0usize;
        for (life, of_slot) in slots.zip(&mut self.of_slot) {
            let known =
                &mut self.by_hash[(life.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize];
            let index = usize::from(*known);
            if index >= count || self.lives[index % SLOTS_IN_RECORD] != life {
                self.lives[count % SLOTS_IN_RECORD] = life;
                *known = count as u8;
                count = count.wrapping_add(1);
            }
            *of_slot = *known;
        }
        count
    }

    #[inline(always)]
    fn write(&self, header: &Header, record: &[AtomicU64]) {
        let width = header.width();
        let choices = (self
            .of_slot
            .get(..header.slots)
            .filter(|_| width != 0)
            .unwrap_or_default())
        .chunks((64usize >> width.trailing_zeros().min(3)).max(1))
        .map(|slots| (slots.iter().rev()).fold(0, |word, &life| word << width | u64::from(life)));
        let lives = self.lives.iter().take(header.lives).copied();
        let words = header.pack().into_iter().chain(lives).chain(choices);
        (record.iter().zip(words)).for_each(|(place, word)| place.store(word, Relaxed));
    }
}

/// A CPU's chains: what rotations write, what sweeps have kept, and both as the scan has sealed
/// them.
type Chains<M> = [[Chain<M>; 2]; 2];
const OPEN: usize = 0;
const SEALED: usize = 1;
const ROTATED: usize = 0;
const KEPT: usize = 1;

pub(crate) struct Histories<M: Machine> {
    chains: &'static [Chains<M>],
    origins: Origins<M>,
    /// Apart, as the rest lies in the store.
    bytes: &'static AtomicUsize,
}

impl<M: Machine> Histories<M> {
    pub(crate) fn new(request: M::Request) -> Option<Self> {
        Some(Self {
            chains: zeroed::<Plain<M>, _>(M::possible(), request)?,
            origins: Origins::new(request)?,
            bytes: zeroed::<Plain<M>, _>(1, request)?.first()?,
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub(crate) fn facts(&self) -> [(&'static CStr, usize); 3] {
        [
            (c"chains", self.chains.as_ptr() as usize),
            (
                c"chain_count",
                self.chains.iter().flatten().flatten().count(),
            ),
            (c"names", self.origins.address().0),
        ]
    }

    fn append(&self, chain: &Chain<M>, words: usize, fill: impl FnOnce(&[AtomicU64])) {
        if let Some(added) = chain.append(words, fill).filter(|&added| added != 0) {
            self.bytes.fetch_add(added, Relaxed);
        }
    }

    /// Records a slab from the quarantine of `cpu`, before its cell is closed.
    #[inline]
    pub(crate) fn record<P: Platform>(
        &self,
        windows: &Windows<M>,
        cpu: usize,
        slab: &DeadSlab<'_, P>,
        lives: &mut Lives,
    ) {
        let Some(chains) = self.chains.get(cpu) else {
            return;
        };
        let page = slab.block().base.offset_from(windows.layout().start) >> PAGE_SHIFT;
        let origin = self.origins.find_or_add(slab.name());
        for first_slot in (0..slab.slots().div_ceil(SLOTS_IN_RECORD)).map(|it| it * SLOTS_IN_RECORD)
        {
            let slots = first_slot..slab.slots().min(first_slot + SLOTS_IN_RECORD);
            let header = Header {
                page,
                origin,
                has_stacks: slab.has_stacks(),
                stride: slab.stride(),
                first_slot,
                slots: slots.len(),
                lives: lives.collect(slots.map(|index| slab.life_of(index))),
            };
            let chain = &chains[OPEN][ROTATED];
            self.append(chain, header.words(), |record| lives.write(&header, record));
        }
    }

    /// Sets apart all that has been recorded, for [`Histories::sweep`]. No rotation is under way.
    pub(crate) fn seal(&self) {
        for [open, sealed] in self.chains {
            (open.iter().zip(sealed)).for_each(|(open, sealed)| open.move_to(sealed));
        }
    }

    /// Keeps, of what was sealed, up to `most` bytes of the records whose cells are still closed.
    /// So false pointers cannot hold more than that.
    pub(crate) fn sweep(&self, windows: &Windows<M>, crew: Crew, most: usize) {
        let (retired, kept) = (Retired::new(), AtomicUsize::new(0));
        share_out::<M>(crew, self.chains.len(), &|cpu| {
            let Some(chains) = self.chains.get(cpu) else {
                return;
            };
            let keep_closed = |page: &[AtomicU64]| {
                for (header, record) in records(page) {
                    let start = windows.layout().start.plus(header.page << PAGE_SHIFT);
                    if windows.is_closed(start) && kept.fetch_add(8 * record.len(), Relaxed) < most
                    {
                        self.append(&chains[OPEN][KEPT], record.len(), |copy| {
                            let words = copy.iter().zip(record);
                            words.for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed))
                        });
                    }
                }
            };
            (chains[SEALED].iter()).for_each(|chain| chain.retire(&retired, keep_closed));
        });
        self.bytes.fetch_sub(retired.free(), Relaxed);
    }

    /// Searches all records for the closed cell that `address` is in.
    pub(crate) fn find(&self, windows: &Windows<M>, address: Address) -> Option<Epitaph> {
        let (layout, pin) = (windows.layout(), M::pin());
        let cell = layout.addresses_of(layout.cell_at(address)?);
        let pages = (self.chains.iter().flatten().flatten()).flat_map(|chain| chain.pages(&pin));
        let mut found = None;
        for (header, record) in pages.flat_map(records) {
            let start = layout.start.plus(header.page << PAGE_SHIFT);
            if !cell.contains(&start) {
                continue;
            }
            let slot = address.offset_from(start).checked_div(header.stride)?;
            let slot = Some(slot.wrapping_sub(header.first_slot)).filter(|&it| it < header.slots);
            found = Some(Epitaph {
                cache: self.origins.name(header.origin),
                history: slot
                    .and_then(|it| life_in(&header, record, it))
                    .unwrap_or_default(),
            });
            if slot.is_some() {
                break;
            }
        }
        found
    }
}

fn life_in(header: &Header, record: &[AtomicU64], slot: usize) -> Option<History> {
    let (width, word) = (header.width(), |index: usize| {
        Some(record.get(index)?.load(Relaxed))
    });
    let choice = match width {
        0 => 0,
        _ => word(HEADER_WORDS + header.lives + slot * width / 64)? >> (slot * width % 64),
    };
    let life: u64 = word(HEADER_WORDS + (choice as usize & ((1 << width) - 1)))?;
    let (allocated, freed) = (life as u32, (life >> u32::BITS) as u32);
    let track = |stack| NonZeroU32::new(stack).map(Track::of_stack);
    Some(match header.has_stacks {
        true => History {
            allocated: track(allocated),
            freed: track(freed),
            ..History::default()
        },
        false => History {
            allocated_by: Caller(allocated),
            freed_by: Caller(freed),
            ..History::default()
        },
    })
}
