// SPDX-License-Identifier: GPL-2.0

//! A kernel that checks what the helper asks of it. What is freed is only marked so.

use crate::interleave::{held_locks, lock, pause, without_pauses, Guard, Lock};
use ironheap_mpk::registry::{self, Attach, Detach, Enrolment, Fork, Spares, Unused};
use ironheap_mpk::thread::{self, LockedProcess, NewlyStale, Record, StaleKeys};
use ironheap_mpk::{Current, Error, Process, Request, Tags};
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr;

/// Linux's: only key 0 is open.
pub const DEFAULT_PKRU: u32 = 0x5555_5554;
pub const ALLOCATED_KEYS: Range<usize> = 0..8;
pub const RESTART: Range<u64> = 0x1000..0x1010;

pub const OPEN: u32 = 0;
pub const CLOSED: u32 = 1;
pub const READ_ONLY: u32 = 2;

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn add(count: &Cell<usize>, change: isize) {
    count.set(count.get().checked_add_signed(change).unwrap());
}

/// An address space, and what has been allocated for it.
#[derive(Default)]
pub struct Mm {
    pub tags: Tags,
    /// Spares included.
    pub records: Cell<usize>,
    pub processes: Cell<usize>,
    pub record_limit: Cell<Option<usize>>,
    pub interrupts: Cell<usize>,
    hooks: Cell<bool>,
    listed: RefCell<Vec<&'static Task>>,
}

pub struct Task {
    pub mm: &'static Mm,
    pub pkru: Cell<u32>,
    pub ip: Cell<u64>,
    pub in_user_mode: Cell<bool>,
    pub on_cpu: Cell<bool>,
    pub work_queued: Cell<bool>,
    pub record: Cell<Option<&'static ThreadRecord>>,
    thread_group: usize,
    exiting: Cell<bool>,
}

pub struct Attached {
    process: Process,
    ring: RefCell<Vec<&'static ThreadRecord>>,
    freed: Cell<bool>,
}

pub struct ThreadRecord {
    task: &'static Task,
    attached: &'static Attached,
    stale: StaleKeys,
    to_interrupt: Cell<bool>,
}

impl Task {
    fn new(mm: &'static Mm, thread_group: usize, pkru: u32) -> &'static Self {
        leak(Self {
            mm,
            thread_group,
            pkru: pkru.into(),
            ip: 0.into(),
            in_user_mode: false.into(),
            on_cpu: false.into(),
            work_queued: false.into(),
            record: None.into(),
            exiting: false.into(),
        })
    }

    /// The only thread of a new process. It is running.
    pub fn first() -> &'static Self {
        let task = Self::new(leak(Mm::default()), 0, DEFAULT_PKRU);
        task.list();
        task.switch_in();
        task
    }

    /// The start of `clone`.
    pub fn copy(&self, is_thread: bool) -> &'static Self {
        let thread_group = self.thread_group + usize::from(!is_thread);
        Self::new(self.mm, thread_group, self.pkru.get())
    }

    pub fn list(&'static self) {
        let _guard = lock(Lock::TaskList);
        self.mm.listed.borrow_mut().push(self);
    }

    pub fn forked(&'static self, child: &'static Self) {
        if self.mm.hooks.get() {
            registry::forked(&Forking(self, child));
        }
    }

    /// All of `clone`. The child runs in user mode.
    pub fn spawn(&'static self, is_thread: bool) -> &'static Self {
        let child = self.copy(is_thread);
        child.list();
        self.forked(child);
        child.switch_in();
        child.return_to_user();
        child
    }

    fn threads(&self) -> Vec<&'static Self> {
        let mut listed = self.mm.listed.borrow().clone();
        listed.retain(|task| task.thread_group == self.thread_group);
        listed
    }

    pub fn attach(&'static self) -> Result<(), Error> {
        let request = Request {
            restart: RESTART,
            ..Request::default()
        };
        self.attach_with(request)
    }

    pub fn attach_with(&'static self, request: Request) -> Result<(), Error> {
        let attached = leak(Attached {
            process: Process::new(self, request, u64::MAX / 3)?,
            ring: RefCell::default(),
            freed: false.into(),
        });
        add(&self.mm.processes, 1);
        registry::attach(self, NewProcess(self.mm, attached))
    }

    pub fn set_key(&self, key: usize, rights: u32, tag: u64) -> Result<(), Error> {
        let caller = Caller(self.record(), lock(Lock::Process));
        thread::set_key(self, &caller, key, rights as usize, tag)
    }

    pub fn record(&self) -> &'static ThreadRecord {
        self.record.get().expect("the thread has no record")
    }

    pub fn rights(&self, key: usize) -> u32 {
        self.pkru.get() >> (2 * key) & 3
    }

    /// WRPKRU in the program.
    pub fn write_rights(&self, key: usize, rights: u32) {
        (self.pkru).set(self.pkru.get() & !(3 << (2 * key)) | rights << (2 * key));
    }

    pub fn sleep(&self) {
        self.in_user_mode.set(false);
        self.on_cpu.set(false);
    }

    pub fn switch_in(&self) {
        self.on_cpu.set(true);
        pause();
        self.refresh();
    }

    /// With interrupts off.
    fn refresh(&self) {
        if let Some(record) = self.record.get() {
            without_pauses(|| thread::refresh(self, record));
        }
    }

    pub fn return_to_user(&self) {
        self.in_user_mode.set(false);
        while self.work_queued.take() {
            let ip = thread::resume(self, self.record(), self.ip.get());
            self.ip.set(ip);
        }
        self.in_user_mode.set(true);
    }

    /// `do_exit`, whose task work no user code follows.
    pub fn exit(&self) {
        self.in_user_mode.set(false);
        self.exiting.set(true);
        self.work_queued.set(false);
    }

    pub fn release(&self) {
        let guard = lock(Lock::TaskList);
        (self.mm.listed.borrow_mut()).retain(|&task| !ptr::eq(task, self));
        drop(guard);
        self.detach();
    }

    /// In `release_task` and `execve`.
    pub fn detach(&self) {
        pause();
        if let Some(record) = self.record.get() {
            registry::detach(record);
        }
    }
}

impl Current for Task {
    fn owns_key(&self, key: usize) -> bool {
        assert!((1..16).contains(&key));
        ALLOCATED_KEYS.contains(&key)
    }

    fn update_pkru(&self, keys: u32, rights: u32) {
        pause();
        self.pkru.set(self.pkru.get() & !keys | rights & keys);
    }
}

impl Record for ThreadRecord {
    fn stale(&self) -> &StaleKeys {
        pause();
        &self.stale
    }

    fn process(&self) -> &Process {
        assert!(!self.attached.freed.get());
        &self.attached.process
    }

    fn queue_work(record: NewlyStale<'_, Self>) {
        pause();
        let task = record.record().task;
        let was_queued = task.work_queued.replace(!task.exiting.get());
        assert!(!was_queued, "the work is queued twice");
    }
}

struct Caller(&'static ThreadRecord, #[allow(dead_code)] Guard);

impl LockedProcess for Caller {
    type Record = ThreadRecord;

    fn caller(&self) -> &ThreadRecord {
        self.0
    }

    fn for_each_sibling(&self, visit: impl FnMut(&ThreadRecord)) {
        let ring: Vec<&ThreadRecord> = self.0.attached.ring.borrow().clone();
        let siblings = ring.into_iter().filter(|&record| !ptr::eq(record, self.0));
        siblings.for_each(visit);
    }

    fn tags(&self) -> &Tags {
        &self.0.task.mm.tags
    }

    fn mark_if_running(&self, sibling: &ThreadRecord) -> bool {
        pause();
        sibling.to_interrupt.set(sibling.task.on_cpu.get());
        sibling.to_interrupt.get()
    }

    fn interrupt_marked(&self) {
        pause();
        self.for_each_sibling(|sibling| {
            let task = sibling.task;
            if sibling.to_interrupt.take() && task.on_cpu.get() {
                add(&task.mm.interrupts, 1);
                task.refresh();
                if task.in_user_mode.get() {
                    without_pauses(|| task.return_to_user());
                }
            }
        });
    }
}

pub struct SpareRecords(&'static Mm, usize);

impl SpareRecords {
    fn enrol(&mut self, task: &'static Task, attached: &'static Attached) -> &'static ThreadRecord {
        assert_eq!(held_locks().last(), Some(&Lock::Process));
        self.1 = self.1.checked_sub(1).expect("there is no spare");
        let record = leak(ThreadRecord {
            task,
            attached,
            stale: StaleKeys::default(),
            to_interrupt: false.into(),
        });
        attached.ring.borrow_mut().push(record);
        assert!(task.record.replace(Some(record)).is_none(), "two records");
        record
    }
}

impl Spares for SpareRecords {
    fn try_add(&mut self) -> bool {
        let allowed = self.0.record_limit.get() != Some(self.0.records.get());
        allowed.then(|| self.add()).is_some()
    }

    fn add(&mut self) {
        assert_eq!(held_locks(), []);
        pause();
        add(&self.0.records, 1);
        self.1 += 1;
    }
}

impl Drop for SpareRecords {
    fn drop(&mut self) {
        add(&self.0.records, -(self.1 as isize));
    }
}

pub struct NewProcess(&'static Mm, &'static Attached);

impl Drop for NewProcess {
    fn drop(&mut self) {
        assert_eq!(held_locks(), []);
        assert!(!self.1.freed.replace(true), "the process is freed twice");
        assert!(self.1.ring.borrow().is_empty());
        add(&self.0.processes, -1);
    }
}

impl Attach for Task {
    type NewProcess = NewProcess;
    type Spares = SpareRecords;
    type AttachGuard = Guard;
    type TaskListGuard = Guard;

    fn enable_hooks(&self) {
        self.mm.hooks.set(true);
    }

    fn spares(&self) -> SpareRecords {
        SpareRecords(self.mm, 0)
    }

    fn thread_count(&self) -> usize {
        self.threads().len()
    }

    fn lock_attach(&self) -> Guard {
        lock(Lock::Attach)
    }

    fn mm_has_record(&self, _: &Guard) -> bool {
        (self.mm.listed.borrow().iter()).any(|task| task.record.get().is_some())
    }

    fn lock_task_list(&self, _: &Guard) -> Guard {
        lock(Lock::TaskList)
    }

    fn enrol_threads(&self, process: NewProcess, enrolment: Enrolment<'_, Guard, SpareRecords>) {
        assert_eq!(held_locks(), [Lock::Attach, Lock::TaskList]);
        let (_guard, (_, spares)) = (lock(Lock::Process), enrolment.into_parts());
        for task in self.threads() {
            spares.enrol(task, process.1);
        }
        std::mem::forget(process);
    }
}

/// The creator and the child.
struct Forking(&'static Task, &'static Task);

impl Fork for Forking {
    type Record = ThreadRecord;
    type Spares = SpareRecords;
    type Guard<'a> = Guard;

    fn creator(&self) -> Option<&ThreadRecord> {
        pause();
        self.0.record.get()
    }

    fn child_is_thread(&self) -> bool {
        self.0.thread_group == self.1.thread_group
    }

    fn spares(&self) -> SpareRecords {
        SpareRecords(self.0.mm, 0)
    }

    fn lock_process(&self, _: &ThreadRecord) -> Guard {
        lock(Lock::Process)
    }

    fn child(&self, _: &Guard) -> Option<&ThreadRecord> {
        self.1.record.get()
    }

    fn enrol_child(&self, enrolment: Enrolment<'_, Guard, SpareRecords>) -> &ThreadRecord {
        let (_, spares) = enrolment.into_parts();
        spares.enrol(self.1, self.0.record().attached)
    }
}

impl Detach for &'static ThreadRecord {
    type Locked = (Self, Guard);
    type Removed = Self;

    fn lock_process(self) -> (Self, Guard) {
        (self, lock(Lock::Process))
    }

    fn is_only_record((record, _): &(Self, Guard)) -> bool {
        record.attached.ring.borrow().len() == 1
    }

    fn remove((record, _guard): (Self, Guard)) -> Self {
        (record.attached.ring.borrow_mut()).retain(|&other| !ptr::eq(other, record));
        record.task.record.set(None);
        record
    }

    fn has_exited(record: &Self) -> bool {
        pause();
        record.task.exiting.get()
    }

    fn cancel_work(record: &Self) {
        assert!(!record.task.exiting.get());
        record.task.work_queued.set(false);
    }

    fn free(unused: Unused<Self>) {
        let (record, last) = unused.into_parts();
        assert!(!record.task.work_queued.get(), "queued work is freed");
        add(&record.task.mm.records, -1);
        if last {
            drop(NewProcess(record.task.mm, record.attached));
        }
    }
}
