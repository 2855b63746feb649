// SPDX-License-Identifier: GPL-2.0

//! A misc device whose open files send bytes to each other.
//!
//! Each open file of `/dev/rust_cache` is a connection with a number. What it writes goes to the
//! inbox of its peer, which at first is itself. A worker then turns the bytes into upper case, as a
//! real driver might decrypt them, and the peer can read them.
//!
//! A connection is one object of one cache, with its count, its RCU head, its work and its inbox.
//!
//! ```sh
//! cargo xtask run --profile ironheap --module samples/rust-cache -- sh -c '
//!     insmod /run/modules/rust_cache.ko && exec 3<>/dev/rust_cache &&
//!     echo hello >&3 && head -n1 <&3 && grep rust_cache /proc/slabinfo'
//! ```

#![forbid(unsafe_code)]

use core::iter::repeat;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use kernel::c_str;
use kernel::ioctl::_IO;
use kernel::ironheap::misc::{Driver, FileOperations, Registration};
use kernel::ironheap::rcu::{self, RcuArc, RcuArcBorrow, RcuCell, RcuCounted};
use kernel::ironheap::{impl_has_payload, CacheBox, CacheOptions, Counted, LockedPayload};
use kernel::ironheap::{Cache, StaticCache, StaticQueue};
use kernel::prelude::*;
use kernel::sync::{new_condvar, new_mutex, CondVar, Mutex};
use kernel::uaccess::{UserSliceReader, UserSliceWriter};
use kernel::workqueue::{impl_has_work, new_work, Work, WorkItem};

module! {
    type: RustCache,
    name: "rust_cache",
    description: "Sample of a driver on Ironheap's typed caches",
    license: "GPL",
}

const MAX_CONNECTIONS: usize = 256;
const INBOX_BYTES: usize = 512;

/// Returns the connection's number.
const GET_NUMBER: u32 = _IO(b'|' as u32, 0xc0);
/// Makes the connection whose number is the argument the peer.
const SET_PEER: u32 = _IO(b'|' as u32, 0xc1);
/// Returns how many bytes have been sent to the connection whose number is the argument.
const GET_RECEIVED: u32 = _IO(b'|' as u32, 0xc2);

// The module is not unloaded until the queue is empty and every connection has been freed.
static CONNECTIONS: StaticCache<RcuCounted<Connection>> = StaticCache::new(
    c_str!("rust_cache_connection"),
    CacheOptions::new()
        .accounted()
        .payload(INBOX_BYTES)
        .usercopy_payload(),
);
static QUEUE: StaticQueue = StaticQueue::new(c_str!("rust_cache"));
static OPERATIONS: FileOperations<Switchboard> = FileOperations::new(&THIS_MODULE);

/// The open connections, by number.
static TABLE: [RcuCell<Connection>; MAX_CONNECTIONS] = RcuCell::table();

/// An inbox has `used` bytes, and the worker has finished the first `ready` of them.
#[derive(Default)]
struct Fill {
    ready: usize,
    used: usize,
}

/// Its file, the table, its pending work and each task that is writing to it have a share.
#[pin_data]
struct Connection {
    number: AtomicUsize,
    peer: AtomicUsize,
    received: AtomicUsize,
    #[pin]
    inbox: LockedPayload<u8, Mutex<Fill>>,
    #[pin]
    readable: CondVar,
    #[pin]
    work: Work<Self>,
}

impl_has_payload!(Connection, inbox: LockedPayload<u8, Mutex<Fill>>);
impl_has_work! { impl HasWork<Self> for Connection { self.work } }

impl Connection {
    fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            number: AtomicUsize::new(0),
            peer: AtomicUsize::new(0),
            received: AtomicUsize::new(0),
            inbox <- LockedPayload::new(new_mutex!(Fill::default())),
            readable <- new_condvar!(),
            work <- new_work!(),
        })
    }

    /// Takes as much as the inbox has room for.
    fn receive(&self, from: &mut UserSliceReader) -> Result {
        let mut guard = self.inbox.lock();
        let (fill, bytes) = self.inbox.split(&mut guard);
        let count = from.len().min(bytes.len() - fill.used);
        if count == 0 && !from.is_empty() {
            return Err(EAGAIN);
        }
        from.read_slice(&mut bytes[fill.used..][..count])?;
        fill.used += count;
        self.received.fetch_add(count, Relaxed);
        Ok(())
    }
}

impl WorkItem for Connection {
    type Pointer = RcuArc<Self>;

    fn run(this: RcuArc<Self>) {
        let mut guard = this.inbox.lock();
        let (fill, bytes) = this.inbox.split(&mut guard);
        bytes[fill.ready..fill.used].make_ascii_uppercase();
        fill.ready = fill.used;
        this.readable.notify_all();
    }
}

struct Switchboard {
    connections: &'static Cache<RcuCounted<Connection>>,
}

impl Driver for Switchboard {
    type File = RcuArc<Connection>;

    fn open(&self) -> Result<RcuArc<Connection>> {
        let init = Counted::new(Connection::new());
        let mut unique = CacheBox::pin_init(self.connections, init, GFP_KERNEL)?;
        CacheBox::fill_payload(&mut unique, repeat(0).take(INBOX_BYTES))?;
        let connection = RcuArc::from(unique);

        let is_in = |cell: &RcuCell<_>| cell.try_insert(connection.clone()).is_ok();
        let number = TABLE.iter().position(is_in).ok_or(EBUSY)?;
        connection.number.store(number, Relaxed);
        connection.peer.store(number, Relaxed);
        Ok(connection)
    }

    fn release(connection: RcuArc<Connection>) {
        TABLE[connection.number.load(Relaxed)].replace(None);
    }

    fn read(connection: RcuArcBorrow<'_, Connection>, to: &mut UserSliceWriter) -> Result {
        let mut guard = connection.inbox.lock();
        while guard.ready == 0 && !to.is_empty() {
            if connection.readable.wait_interruptible(&mut guard) {
                return Err(ERESTARTSYS);
            }
        }
        let (fill, bytes) = connection.inbox.split(&mut guard);
        let count = to.len().min(fill.ready);
        to.write_slice(&bytes[..count])?;
        bytes.copy_within(count..fill.used, 0);
        fill.ready -= count;
        fill.used -= count;
        Ok(())
    }

    fn write(connection: RcuArcBorrow<'_, Connection>, from: &mut UserSliceReader) -> Result {
        // The copy may sleep, so this needs a share.
        let peer = TABLE[connection.peer.load(Relaxed)].get().ok_or(EPIPE)?;
        peer.receive(from)?;
        // If the work is pending already, it will see these bytes too.
        let _ = QUEUE.get()?.enqueue(peer);
        Ok(())
    }

    fn ioctl(
        connection: RcuArcBorrow<'_, Connection>,
        command: u32,
        number: usize,
    ) -> Result<isize> {
        let cell = TABLE.get(number).ok_or(EINVAL);
        let result = match command {
            GET_NUMBER => connection.number.load(Relaxed),
            SET_PEER => {
                cell?;
                connection.peer.store(number, Relaxed);
                0
            }
            GET_RECEIVED => {
                let guard = rcu::read_lock();
                cell?.read(&guard).ok_or(ENOENT)?.received.load(Relaxed)
            }
            _ => return Err(ENOTTY),
        };
        Ok(result.try_into()?)
    }
}

struct RustCache {
    _device: Registration<Switchboard>,
}

impl kernel::Module for RustCache {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        // Made now, it cannot fail a write later.
        QUEUE.get()?;
        let driver = Switchboard {
            connections: CONNECTIONS.get()?,
        };
        let _device = Registration::new(c_str!("rust_cache"), &OPERATIONS, driver)?;
        Ok(Self { _device })
    }
}
