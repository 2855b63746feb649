// SPDX-License-Identifier: MIT OR Apache-2.0

//! System calls. None allocates or is a cancellation point, so signal handlers can reach them.

pub(crate) mod descriptors;
pub(crate) mod helper;
pub(crate) mod memory;

use crate::error::{Error, Result};
use crate::pkru::{disable_bits, Key};
use crate::protection::Rights;
use libc::{c_int, c_long};
use std::ffi::CStr;

pub(crate) const PAGE: usize = 4096;

pub(crate) fn errno() -> c_int {
    // SAFETY: It is this thread's own variable.
    unsafe { *libc::__errno_location() }
}

pub(crate) fn set_errno(errno: c_int) {
    // SAFETY: It is this thread's own variable.
    unsafe { *libc::__errno_location() = errno };
}

/// # Safety
///
/// With these arguments, the call must not unmap, close or write anything that other code uses.
#[inline]
pub(crate) unsafe fn call<const N: usize>(number: c_long, arguments: [usize; N]) -> Result<usize> {
    let [a, b, c, d, e, f] = std::array::from_fn(|i| arguments.get(i).copied().unwrap_or(0));
    // SAFETY: `syscall` only passes the arguments on, and the caller has made sure that the call
    // harms nothing in use.
    match unsafe { libc::syscall(number, a, b, c, d, e, f) } {
        -1 => Err(Error::Os(errno())),
        result => Ok(result as usize),
    }
}

pub(crate) fn thread_id() -> usize {
    // SAFETY: It touches no memory.
    unsafe { call(libc::SYS_gettid, []) }.unwrap_or(0)
}

/// A new key, closed to this thread.
pub(crate) fn allocate_key() -> Result<Key> {
    let closed = disable_bits(Rights::None) as usize;
    // SAFETY: It touches no memory.
    unsafe { call(libc::SYS_pkey_alloc, [0, closed]) }.map(Key::decode)
}

/// For a key that has no pages.
pub(crate) fn free_key(key: Key) {
    // SAFETY: It touches no memory.
    let _ = unsafe { call(libc::SYS_pkey_free, [key.index()]) };
}

/// The arguments of `mmap` that say what to map.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub(crate) hint: usize,
    pub(crate) flags: c_int,
    pub(crate) fd: c_int,
    pub(crate) offset: i64,
}

impl Source {
    /// Without a reservation, pages that were once writable can merge with those that were not.
    pub(crate) const ANONYMOUS: Self = Self {
        hint: 0,
        flags: libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE,
        fd: -1,
        offset: 0,
    };
}

/// Whole pages.
#[derive(Clone, Copy)]
pub(crate) struct Pages {
    pub(crate) start: usize,
    pub(crate) len: usize,
}

impl Pages {
    pub(crate) fn map(len: usize, prot: c_int, source: Source) -> Result<Self> {
        // The first would replace memory. With the others, the pages would not be those we count.
        if source.flags & (libc::MAP_FIXED | libc::MAP_GROWSDOWN | libc::MAP_HUGETLB) != 0 {
            return Err(Error::BadFlags);
        }
        let len = (len.checked_next_multiple_of(PAGE)).ok_or(Error::Os(libc::ENOMEM))?;
        let (flags, fd, offset) = (source.flags as _, source.fd as _, source.offset as _);
        let arguments = [source.hint, len, prot as _, flags, fd, offset];
        // SAFETY: The mapping replaces nothing.
        let start = unsafe { call(libc::SYS_mmap, arguments) }.map_err(blame_map_limit)?;
        Ok(Self { start, len })
    }

    /// Zeroed and writable.
    pub(crate) fn allocate(len: usize) -> Result<Self> {
        Self::map(len, libc::PROT_READ | libc::PROT_WRITE, Source::ANONYMOUS)
    }

    /// Without a key, this works on any CPU.
    pub(crate) fn protect(self, prot: c_int, key: Option<Key>) -> Result<()> {
        let number = key.map_or(libc::SYS_mprotect, |_| libc::SYS_pkey_mprotect);
        let key = key.map_or(0, Key::index);
        // SAFETY: The contents stay. A loss of rights makes an access fault.
        unsafe { call(number, [self.start, self.len, prot as _, key]) }.map_err(blame_map_limit)?;
        Ok(())
    }

    /// Most callers ignore a failure, so it is for the others to `blame_map_limit`.
    ///
    /// # Safety
    ///
    /// Nothing may use the pages afterwards.
    pub(crate) unsafe fn unmap(self) -> Result<()> {
        // SAFETY: Nothing uses the pages afterwards.
        unsafe { call(libc::SYS_munmap, [self.start, self.len]) }.map(drop)
    }
}

/// An open file of /proc.
pub(crate) struct File(pub(crate) usize);

impl File {
    pub(crate) fn open(path: &CStr) -> Result<Self> {
        let flags = (libc::O_RDONLY | libc::O_CLOEXEC) as usize;
        let arguments = [libc::AT_FDCWD as usize, path.as_ptr() as usize, flags];
        // SAFETY: The path ends with a zero.
        unsafe { call(libc::SYS_openat, arguments) }.map(Self)
    }

    /// Returns the part of `buffer` that it filled.
    pub(crate) fn read<'a>(&self, buffer: &'a mut [u8]) -> Result<&'a [u8]> {
        let arguments = [self.0, buffer.as_mut_ptr() as usize, buffer.len()];
        // SAFETY: The buffer has that length.
        let filled = unsafe { call(libc::SYS_read, arguments) }?;
        Ok(&buffer[..filled])
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: The descriptor is ours.
        let _ = unsafe { call(libc::SYS_close, [self.0]) };
    }
}

pub(crate) fn parse_number(text: &[u8]) -> Option<usize> {
    std::str::from_utf8(text).ok()?.trim().parse().ok()
}

/// Linux has one `errno` for a lack of memory and for too many mappings. This reads them all.
#[cold]
pub(crate) fn blame_map_limit(error: Error) -> Error {
    if error == Error::Os(libc::ENOMEM) && is_at_map_limit() == Some(true) {
        Error::MapLimit
    } else {
        error
    }
}

fn is_at_map_limit() -> Option<bool> {
    // One call can need two more mappings.
    const SLACK: usize = 2;

    let mut buffer = [0; 1024];
    let setting = File::open(c"/proc/sys/vm/max_map_count").ok()?;
    let limit = parse_number(setting.read(&mut buffer).ok()?)?;
    let maps = File::open(c"/proc/self/maps").ok()?;
    let mut mappings = 0;
    loop {
        match maps.read(&mut buffer).ok()? {
            [] => return Some(mappings + SLACK >= limit),
            text => mappings += text.iter().filter(|&&byte| byte == b'\n').count(),
        }
    }
}
