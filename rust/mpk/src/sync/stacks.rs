// SPDX-License-Identifier: MIT OR Apache-2.0

//! Finding the signal frames that this thread may return through.
//!
//! It searches memory for their shape. An unwinder would stop at generated code, at Go's and at the
//! start of a coroutine, and needs locks and more stack than a handler can count on.

use super::frames::{MAGIC, MAGIC_OFFSET};
use super::trampoline::{self, offset_of_register};
use crate::sys::{self, memory, PAGE};
use libc::{ucontext_t, REG_RSP};
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// How much of a coroutine's stack, whose end is unknown, a handler is taken to use at most.
const HANDLERS_DEPTH: usize = 1 << 20;
/// Where the search of a thread's own stack ends if it has no guard page.
const THREADS_DEPTH: usize = 64 << 20;
/// The remains of frames can lead in a circle.
const MOST_STACKS: usize = 8;
/// Linux aligns a frame's XSAVE area so, and puts the context this far below it.
const XSAVE_ALIGNMENT: usize = 64;
const XSAVE_DISTANCE: usize = 448;

/// So many pages are read at once.
const BATCH: usize = 16;

/// A sign of life from threads that are slow to answer because they are searching.
pub(super) static PAGES_SEARCHED: AtomicUsize = AtomicUsize::new(0);

/// Whose memory a page may be.
#[derive(Clone, Copy)]
enum Owner {
    ThisThread,
    /// Past the end of a stack, a page can be unmapped at any moment.
    Anyone,
}

struct Search<'a> {
    buffer: &'a mut [u32],
    /// The addresses that the buffer has a copy of.
    copied: Range<usize>,
    changes: u64,
}

/// Diverts each frame above `stack_pointer`, as one that has the first `changes` changes.
#[cold]
pub(super) fn divert_frames(stack_pointer: usize, changes: u64) {
    memory::with_buffer(BATCH * PAGE, |buffer| {
        Search {
            buffer,
            copied: 0..0,
            changes,
        }
        .all_from(stack_pointer)
    });
}

/// glibc keeps a thread's descriptor at the top of its stack, except for the first thread.
fn tops_of_stacks() -> [usize; 2] {
    // SAFETY: Both only read what was set when the thread or the program started.
    unsafe { [libc::pthread_self(), libc::getauxval(libc::AT_RANDOM)] }.map(|top| top as usize)
}

impl Search<'_> {
    fn all_from(&mut self, mut start: usize) {
        let tops = tops_of_stacks();
        let mut seen_own_stack = false;
        for _ in 0..MOST_STACKS {
            let top = (tops.into_iter())
                .filter(|top| top.wrapping_sub(start) < HANDLERS_DEPTH)
                .min();
            let end = top.unwrap_or(start.saturating_add(HANDLERS_DEPTH));
            let (mut place, mut interrupted) = (start, None);
            // An alternate stack ends with its first frame, but may lie within the thread's own.
            while place < end && (interrupted.is_none() || top.is_some()) {
                if (place / PAGE - start / PAGE).is_multiple_of(BATCH) {
                    self.read_ahead(place / PAGE..end.div_ceil(PAGE).min(place / PAGE + BATCH));
                }
                let note = |it| interrupted = interrupted.or_else(|| stack_before(it, start));
                if !self.rest_of_page(place, Owner::Anyone, note) {
                    break;
                }
                place = (place | (PAGE - 1)) + 1;
            }
            seen_own_stack |= top.is_some() && place >= end;
            match interrupted {
                Some(stack_pointer) => start = stack_pointer,
                None => break,
            }
        }
        if !seen_own_stack {
            // A handler there may have switched to a coroutine, or just be very deep.
            let is_first_thread = sys::thread_id() == std::process::id() as usize;
            self.down_from(tops[usize::from(is_first_thread)]);
        }
    }

    fn down_from(&mut self, top: usize) {
        let pages = top.saturating_sub(THREADS_DEPTH) / PAGE..=top / PAGE;
        for (done, page) in pages.rev().enumerate() {
            if done % BATCH == 0 {
                self.read_ahead((page + 1).saturating_sub(BATCH)..page + 1);
            }
            if !self.rest_of_page(page * PAGE, Owner::ThisThread, drop) {
                break;
            }
        }
    }

    /// Copies the pages with those numbers, or none.
    fn read_ahead(&mut self, pages: Range<usize>) {
        let (start, end) = (pages.start * PAGE, pages.end * PAGE);
        let words = self.buffer.get_mut(..(end - start) / 4);
        self.copied = match words.and_then(|words| memory::copy(start, words)) {
            Some(true) => start..end,
            _ => 0..0,
        };
        PAGES_SEARCHED.fetch_add(pages.len(), Relaxed);
    }

    /// Says whether the page can be read, or nothing if it must be asked about word by word.
    fn read_page(&mut self, page: usize, owner: Owner) -> Option<bool> {
        if self.copied.contains(&page) {
            return Some(true);
        }
        self.copied = 0..0;
        let words = self.buffer.get_mut(..PAGE / 4)?;
        let readable = match owner {
            Owner::ThisThread => memory::read_into(page, words),
            Owner::Anyone => memory::copy(page, words)?,
        };
        if readable {
            self.copied = page..page + PAGE;
        }
        Some(readable)
    }

    /// Tells `found` of each context that it diverts, and says whether the page can be read.
    fn rest_of_page(&mut self, start: usize, owner: Owner, mut found: impl FnMut(usize)) -> bool {
        let page = start & !(PAGE - 1);
        let readable = self.read_page(page, owner);
        let is_magic = |address: usize| match readable {
            Some(true) => Some(self.buffer[(address - self.copied.start) / 4] == MAGIC),
            Some(false) => None,
            None => memory::holds(address, MAGIC),
        };
        let first = start - start % XSAVE_ALIGNMENT + MAGIC_OFFSET % XSAVE_ALIGNMENT;
        for address in (first..=page | (PAGE - 1)).step_by(XSAVE_ALIGNMENT) {
            let context = address.wrapping_sub(MAGIC_OFFSET + XSAVE_DISTANCE);
            match is_magic(address) {
                None => return false,
                Some(true) if is_original(context) && trampoline::divert(context, self.changes) => {
                    found(context)
                }
                Some(_) => {}
            }
        }
        true
    }
}

/// A copy of a frame points to the original's XSAVE area.
fn is_original(context: usize) -> bool {
    let pointer = context + offset_of!(ucontext_t, uc_mcontext.fpregs);
    memory::read(pointer) == Some(context + XSAVE_DISTANCE)
}

/// The interrupted stack pointer, if that signal moved to the alternate stack that has `place`.
fn stack_before(context: usize, place: usize) -> Option<usize> {
    let word = |offset| memory::read::<usize>(context + offset);
    let bottom = word(offset_of!(ucontext_t, uc_stack.ss_sp))?;
    let size = word(offset_of!(ucontext_t, uc_stack.ss_size))?;
    let has = |address: usize| address.wrapping_sub(bottom) < size;
    word(offset_of_register(REG_RSP)).filter(|&before| has(place) && has(context) && !has(before))
}
