// SPDX-License-Identifier: GPL-2.0

//! The system's RAM, as its page allocator and a scan see it.

use super::{system, Fault, LAYOUT, RAM};
use crate::machine::{hardware, Host, CPUS};
use ironheap_base::{Address, Frame, PAGE_SIZE};
use ironheap_temporal::{Alone, IgnoredPages, PageFacts, PageKind, Ram, RamRun, Stopped};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(super) const FRAMES: usize = 256;
const SHARE_FRAMES: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Page {
    pub(super) kind: PageKind,
    pub(super) is_poisoned: bool,
    pub(super) is_mapped: bool,
}

pub(super) struct Memory {
    pub(super) pages: [Page; FRAMES],
    /// Its address is that of the direct map.
    words: Vec<AtomicUsize>,
}

impl Memory {
    pub(super) fn new() -> Self {
        let page = Page {
            kind: PageKind::Free,
            is_poisoned: false,
            is_mapped: true,
        };
        Self {
            pages: [page; FRAMES],
            words: Vec::from_iter((0..RAM / 8).map(|_| AtomicUsize::new(0))),
        }
    }

    /// The lowest free page, so that frames are used again as soon as they can be.
    pub(super) fn take(&mut self, kind: PageKind) -> Option<Address> {
        let frame = (self.pages.iter()).position(|page| page.kind == PageKind::Free)?;
        self.pages[frame].kind = kind;
        let words = &self.words[frame * PAGE_SIZE / 8..][..PAGE_SIZE / 8];
        words.iter().for_each(|word| word.store(0, Relaxed));
        Some(self.direct_map().plus(frame * PAGE_SIZE))
    }

    fn direct_map(&self) -> Address {
        Address(self.words.as_ptr() as usize)
    }
}

/// By arithmetic alone, as in Linux.
pub(super) fn frame_of(address: Address) -> Frame {
    Frame(match LAYOUT.contains(address) {
        true => address.0 % (1 << LAYOUT.shift) / PAGE_SIZE,
        false => address.offset_from(system().memory.borrow().direct_map()) / PAGE_SIZE,
    })
}

fn with_word<R>(place: Address, work: impl FnOnce(&AtomicUsize) -> R) -> R {
    let system = system();
    let memory = system.memory.borrow();
    let offset = if LAYOUT.contains(place) {
        let frame = hardware(|hardware| hardware.mapped_frame(place));
        frame.expect("an access to a closed alias").0 * PAGE_SIZE + place.0 % PAGE_SIZE
    } else {
        place.offset_from(memory.direct_map())
    };
    let page = memory.pages[offset / PAGE_SIZE];
    assert!(page.is_mapped && !page.is_poisoned, "the machine halts");
    work(&memory.words[offset / 8])
}

pub fn read(place: Address) -> Address {
    Address(with_word(place, |word| word.load(Relaxed)))
}

pub fn write(place: Address, value: Address) {
    with_word(place, |word| word.store(value.0, Relaxed))
}

fn page(frame: Frame) -> Page {
    system().memory.borrow().pages[frame.0]
}

// SAFETY: The system has one thread, which plays each CPU in turn. Each read is checked.
unsafe impl Ram for Host {
    fn stop_machine(
        each: &(dyn Fn(&Stopped) + Sync),
        last: &mut (dyn FnMut(&mut Alone) + Send),
    ) -> usize {
        if system().has(Fault::CannotStop) {
            return 0;
        }
        // SAFETY: Nothing else runs.
        (0..CPUS).for_each(|_| each(&unsafe { Stopped::new() }));
        // SAFETY: Nothing else runs, and the other CPUs have finished.
        last(&mut unsafe { Alone::new() });
        (0..CPUS).for_each(|cpu| hardware(|hardware| hardware.flush(cpu)));
        1
    }

    fn for_each_run(share: usize, stopped: &Stopped, visit: &mut dyn FnMut(RamRun<'_>)) -> bool {
        let frames = Frame(share * SHARE_FRAMES)..Frame((share + 1) * SHARE_FRAMES);
        let exists = frames.end.0 <= FRAMES;
        if exists {
            // SAFETY: All frames below `FRAMES` are RAM.
            visit(unsafe { RamRun::new(frames, stopped) });
        }
        exists
    }

    unsafe fn facts(frame: Frame) -> PageFacts {
        let (system, page) = (system(), page(frame));
        let kind = match page.kind {
            PageKind::Kernel if system.has(Fault::SkipsKernelPages) => PageKind::User,
            PageKind::Slab if system.has(Fault::SkipsSlabs) => PageKind::User,
            PageKind::Slab if page.is_poisoned => PageKind::PoisonedSlab,
            _ if page.is_poisoned => PageKind::Poisoned,
            kind => kind,
        };
        PageFacts { kind, pages: 1 }
    }

    unsafe fn readable_address(frame: Frame) -> Option<Address> {
        let direct_map = system().memory.borrow().direct_map();
        (page(frame).is_mapped).then(|| direct_map.plus(frame.0 * PAGE_SIZE))
    }

    unsafe fn is_poisoned(address: Address) -> bool {
        page(frame_of(address)).is_poisoned
    }

    /// It skips all that it may, so that a page which is wrongly ignored loses its pointers.
    unsafe fn skip(
        place: Address,
        end: Address,
        lowest: Address,
        ignored: &IgnoredPages,
    ) -> Address {
        let matters = |&place: &Address| {
            let word = read(place);
            let page = word.0 / PAGE_SIZE;
            word >= lowest && ignored[page % ignored.len()] != page
        };
        let mut places = (place.0..end.0).step_by(8).map(Address);
        places.find(matters).unwrap_or(end)
    }

    unsafe fn read(place: Address) -> Address {
        read(place)
    }
}
