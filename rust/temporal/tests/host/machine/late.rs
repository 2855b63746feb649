// SPDX-License-Identifier: GPL-2.0

//! A CPU that stalls in the middle of [`Windows::map`], pinned, after it has read the epoch.
//!
//! It has a thread for the sake of a stack. That runs only while the test's thread waits for it, so
//! a seed always gives the same interleaving.

use super::{Host, HARDWARE};
use ironheap_base::Address;
use ironheap_temporal::{Frames, NoAlias, Windows};
use std::cell::RefCell;
use std::sync::mpsc::{channel, Receiver, Sender};
use std::thread::{self, JoinHandle};

struct Stall {
    points_to_pass: usize,
    /// Dropped to say that the mapper has stopped.
    running: Sender<()>,
    resume: Receiver<()>,
}

thread_local! {
    static STALL: RefCell<Option<Stall>> = const { RefCell::new(None) };
}

pub struct LateMapper {
    resume: Sender<()>,
    thread: JoinHandle<Result<Address, NoAlias>>,
}

impl LateMapper {
    /// Runs the mapper until it has looked up `points_to_pass` tables, or has finished.
    pub fn start(windows: &'static Windows<Host>, frames: Frames, points_to_pass: usize) -> Self {
        let ((running, stopped), (resume, resumed)) = (channel(), channel());
        let hardware = HARDWARE.with_borrow(Clone::clone);
        let thread = thread::spawn(move || {
            HARDWARE.set(hardware);
            STALL.set(Some(Stall {
                points_to_pass,
                running,
                resume: resumed,
            }));
            let mapped = windows.map(frames, ());
            STALL.set(None);
            mapped
        });
        stopped.recv().unwrap_err();
        Self { resume, thread }
    }

    pub fn finish(self) -> Result<Address, NoAlias> {
        drop(self.resume);
        self.thread.join().unwrap()
    }
}

pub(super) fn stalling_point() {
    let Some(mut stall) = STALL.take() else {
        return;
    };
    if stall.points_to_pass == 0 {
        drop(stall.running);
        stall.resume.recv().unwrap_err();
    } else {
        stall.points_to_pass -= 1;
        STALL.set(Some(stall));
    }
}
