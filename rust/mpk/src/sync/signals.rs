// SPDX-License-Identifier: MIT OR Apache-2.0

//! Without the helper, each thread changes its own rights in a signal handler.
//!
//! The signal is the one that glibc sends to all threads for `setuid`. Programs cannot block or
//! handle it through glibc, whose own handler we call for its own signals.

use super::frames::Frame;
use super::tasks::{self, Tasks};
use super::thread_ids::THREAD_IDS;
use super::{stacks, trampoline};
use crate::error::{Error, Result};
use crate::local::local;
use crate::metadata::{Live, Locked, ROOT};
use crate::pkru::{Change, Key};
use crate::protection::Rights;
use crate::sys::{self, descriptors, Pages};
use libc::{c_int, ucontext_t, REG_RSP};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::time::{Duration, Instant};

const SIGSETXID: usize = 33;
const SA_RESTORER: u64 = 0x0400_0000;
/// How long a round goes on without getting nearer to its end.
const TIMEOUT: Duration = Duration::from_secs(2);
const MILLISECOND: libc::timespec = libc::timespec {
    tv_sec: 0,
    tv_nsec: 1_000_000,
};

/// `siginfo_t` for `SI_QUEUE`. The request travels in it, out of reach of a stray write.
#[repr(C)]
struct Message {
    signal: c_int,
    errno: c_int,
    code: c_int,
    _padding: [c_int; 3],
    round: u32,
    key: u8,
    rights: u8,
    _rest: [u8; 98],
}

/// The kernel's `struct sigaction`.
#[derive(Default)]
#[repr(C)]
struct Action {
    handler: usize,
    flags: u64,
    restorer: usize,
    mask: u64,
}

// A thread's progress is its round plus one of these.
const ASK_AGAIN: u32 = 0;
const ASKED: u32 = 1;
const DONE: u32 = 2;
const ROUND_STEP: u32 = 4;

static ROUND: AtomicU32 = AtomicU32::new(0);
/// By thread id. Only the pages of live threads are ever touched.
static PROGRESS: AtomicPtr<[AtomicU32; THREAD_IDS]> = AtomicPtr::new(std::ptr::null_mut());
/// A futex: the answers to come.
static AWAITED: AtomicU32 = AtomicU32::new(0);

fn progress_of(tid: usize) -> &'static AtomicU32 {
    // SAFETY: It is mapped for good before the handler is installed.
    let all = unsafe { &*PROGRESS.load(Acquire) };
    &all[tid % THREAD_IDS]
}

fn install(locked: &Locked) -> Result<()> {
    let mut action = Action::default();
    // SAFETY: There is space for the answer.
    unsafe {
        sys::call(
            libc::SYS_rt_sigaction,
            [SIGSETXID, 0, &raw mut action as _, 8],
        )
    }?;
    // glibc installs its handler with the second thread.
    if action.handler <= libc::SIG_IGN || action.flags & SA_RESTORER == 0 {
        return Err(Error::ThreadUnreachable);
    }
    let pages = Pages::allocate(size_of::<[AtomicU32; THREAD_IDS]>())?;
    PROGRESS.store(pages.start as _, Release);
    locked.set(&locked.live.chained_handler, action.handler);
    action.handler = on_signal as *const () as usize;
    // A goroutine's or a coroutine's stack may have no space for a signal.
    action.flags |= (libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK) as u64;
    action.mask = !0;
    // SAFETY: The handler has that signature, and stays loaded.
    unsafe {
        sys::call(
            libc::SYS_rt_sigaction,
            [SIGSETXID, &raw const action as _, 0, 8],
        )
    }
    .map(drop)
}

extern "C" fn on_signal(signal: c_int, message: &Message, context: *mut ucontext_t) {
    // `sigreturn` closes it again.
    Change::new(ROOT.metadata_key(), Rights::Read).apply();
    // SAFETY: The handler is installed after the metadata is set.
    let live = unsafe { Live::get() };
    if message.code != libc::SI_QUEUE {
        type Handler = extern "C" fn(c_int, &Message, *mut ucontext_t);
        // SAFETY: That is what glibc had installed.
        let glibc = unsafe { std::mem::transmute::<usize, Handler>(live.chained_handler.get()) };
        return glibc(signal, message, context);
    }
    if message.round != ROUND.load(Acquire) {
        return;
    }
    let errno = sys::errno();
    let (key, rights) = (
        Key::decode(message.key.into()),
        Rights::decode(message.rights.into()),
    );
    // SAFETY: It is this handler's context.
    let applied = unsafe { apply_to_frame(live, context, Change::new(key, rights)) };
    let answer = message.round + if applied.is_some() { DONE } else { ASK_AGAIN };
    let asked = message.round + ASKED;
    let in_time = progress_of(sys::thread_id()).compare_exchange(asked, answer, SeqCst, Relaxed);
    if in_time.is_ok() && AWAITED.fetch_sub(1, SeqCst) == 1 {
        futex(libc::FUTEX_WAKE, 1, None);
    }
    sys::set_errno(errno);
}

/// Fails if the interrupted code may undo the change.
///
/// # Safety
///
/// `context` is the running handler's.
unsafe fn apply_to_frame(live: &Live, context: *mut ucontext_t, change: Change) -> Option<()> {
    // SAFETY: The running handler's context is the one that the next `sigreturn` restores.
    let frame = unsafe { Frame::new(context) }?;
    let mut will_last = frame.update(change);

    // A handler starts with the metadata closed; other code has it readable.
    let unadopted = ROOT.metadata_key().rights_in(frame.pkru()) == Rights::None;
    let maybe_in_handler = &local().maybe_in_handler;
    if unadopted || maybe_in_handler.load(Relaxed) {
        stacks::divert_frames(frame.register(REG_RSP), live.changes() - 1);
        trampoline::divert_if_returning(&frame);
        // Those frames now look after themselves, so later changes need no search.
        maybe_in_handler.store(false, Relaxed);
    }
    if unadopted {
        let readable = Change::new(ROOT.metadata_key(), Rights::Read);
        will_last &= frame.update(live.common_rights().and(readable));
    }
    will_last.then_some(())
}

fn futex(operation: c_int, value: u32, timeout: Option<&libc::timespec>) {
    let operation = (operation | libc::FUTEX_PRIVATE_FLAG) as usize;
    let timeout = timeout.map_or(0, |timeout| std::ptr::from_ref(timeout) as usize);
    // SAFETY: It only reads the word and the timeout.
    let _ = unsafe {
        sys::call(
            libc::SYS_futex,
            [AWAITED.as_ptr() as _, operation, value as _, timeout],
        )
    };
}

fn ask(tid: usize, message: &Message) {
    progress_of(tid).store(message.round + ASKED, SeqCst);
    AWAITED.fetch_add(1, SeqCst);
    let arguments = [
        std::process::id() as _,
        tid,
        SIGSETXID,
        std::ptr::from_ref(message) as _,
    ];
    // SAFETY: It reads the message, and the thread is one of ours.
    if unsafe { sys::call(libc::SYS_rt_tgsigqueueinfo, arguments) }.is_err() {
        progress_of(tid).store(message.round + ASK_AGAIN, SeqCst);
        AWAITED.fetch_sub(1, SeqCst);
    }
}

/// Waits a little for the answers, and says whether all came.
fn await_answers() -> bool {
    let awaited = AWAITED.load(SeqCst);
    if awaited != 0 {
        futex(libc::FUTEX_WAIT, awaited, Some(&MILLISECOND));
    }
    AWAITED.load(SeqCst) == 0
}

/// Gives a thread that could not take the change the time to get elsewhere.
fn pause() {
    futex(libc::FUTEX_WAIT, AWAITED.load(SeqCst), Some(&MILLISECOND));
}

#[cold]
pub(super) fn broadcast(locked: &Locked, key: Key, rights: Rights) -> Result<()> {
    // The caller has the change, and so has a thread that it starts.
    let caller = sys::thread_id();
    let with = |tasks| run_round(locked, &tasks, caller, key, rights);
    let mut with_files = || with(Tasks::open()?);
    match with_files() {
        Err(error) if tasks::is_lack_of_descriptors(error) => {
            match descriptors::with_an_empty_table(&mut with_files) {
                // The limit is 0, or the whole system is out of files or threads.
                Err(error) if error != Error::ThreadUnreachable => with(Tasks::ById),
                result => result,
            }
        }
        result => result,
    }
    .map_err(|error| match error {
        Error::MapLimit | Error::Os(libc::ENOMEM) => error,
        _ => Error::ThreadUnreachable,
    })
}

fn run_round(
    locked: &Locked,
    tasks: &Tasks,
    caller: usize,
    key: Key,
    rights: Rights,
) -> Result<()> {
    if tasks.count()? == 1 {
        return Ok(());
    }
    if locked.live.chained_handler.get() == 0 {
        install(locked)?;
    }
    let round = ROUND.fetch_add(ROUND_STEP, SeqCst).wrapping_add(ROUND_STEP) & !(ROUND_STEP - 1);
    let message = Message {
        signal: SIGSETXID as c_int,
        errno: 0,
        code: libc::SI_QUEUE,
        _padding: [0; 3],
        round,
        key: key.index() as u8,
        rights: rights as u8,
        _rest: [0; 98],
    };
    AWAITED.store(0, SeqCst);
    for tid in [caller, sys::thread_id()] {
        progress_of(tid).store(round + DONE, SeqCst);
    }
    let result = ask_until_all_are_done(tasks, &message);
    // A signal that arrives later is ignored.
    ROUND.fetch_add(ROUND_STEP, SeqCst);
    result
}

/// A thread that is yet to answer can start others, which inherit its old rights. So we are
/// finished only when a pass asks nobody, and finds as many answers as there were threads.
fn ask_until_all_are_done(tasks: &Tasks, message: &Message) -> Result<()> {
    let (round, mut start) = (message.round, Instant::now());
    let (mut overdue, mut fewest_waiting) = (false, usize::MAX);
    let mut searched = stacks::PAGES_SEARCHED.load(Relaxed);
    while start.elapsed() < TIMEOUT {
        let (count, mut done, mut waiting) = (tasks.count()?, 0, 0);
        let mut failure = Ok(());
        let mut never_runs =
            |tid| (tasks.never_runs(tid)).inspect_err(|&it| failure = Err(it)) == Ok(true);
        tasks.list(
            |tid| match progress_of(tid).load(SeqCst).wrapping_sub(round) {
                DONE => done += 1,
                ASKED if overdue && never_runs(tid) => progress_of(tid).store(round + DONE, SeqCst),
                ASKED => waiting += 1,
                progress => {
                    if progress == ASK_AGAIN {
                        pause();
                    }
                    ask(tid, message);
                    waiting += 1;
                }
            },
        )?;
        failure?;
        if waiting == 0 && done == count {
            return Ok(());
        }
        let searched_before =
            std::mem::replace(&mut searched, stacks::PAGES_SEARCHED.load(Relaxed));
        if waiting < fewest_waiting || searched != searched_before {
            (start, fewest_waiting) = (Instant::now(), fewest_waiting.min(waiting));
        }
        overdue = waiting != 0 && !await_answers();
    }
    Err(Error::ThreadUnreachable)
}
