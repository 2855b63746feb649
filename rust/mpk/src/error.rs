// SPDX-License-Identifier: MIT OR Apache-2.0

//! Why a call failed.

use std::ffi::{c_int, CStr};
use std::{fmt, io};

/// The result of a call to this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The library has not been initialised.
    NotInitialised,
    /// The CPU or the kernel has no protection keys.
    Unsupported,
    /// Other code in the process has taken the keys.
    NoKeys,
    /// Every key is held open by some thread.
    KeysBusy,
    /// Execute-only memory was asked of the fallback.
    NoExecuteOnly,
    /// The eviction rate or the limit on keys is out of range.
    BadOption,
    /// The id is negative.
    BadId,
    /// The size is zero.
    BadSize,
    /// The protection has unknown bits.
    BadProtection,
    /// The flags are unknown or not allowed.
    BadFlags,
    /// The pointer is not the start of a live block, or is null.
    BadPointer,
    /// The range does not lie within the group.
    OutOfBounds,
    /// No group has that id.
    NoSuchGroup,
    /// A group has that id already.
    GroupExists,
    /// The thread has not opened the group.
    NotOpen,
    /// The thread has opened the group too many times.
    TooDeep,
    /// The group is a shared mapping that was not made writable.
    NotWritable,
    /// A thread asked for execution, which only the whole process can have.
    NotExecutable,
    /// The group has no space for the block.
    HeapFull,
    /// The process has as many mappings as `vm.max_map_count` allows.
    MapLimit,
    /// Some thread could not be made to give up a key.
    ThreadUnreachable,
    /// A signal handler called the library while its thread was inside it.
    Reentered,
    /// A system call failed with this `errno`.
    Os(c_int),
}

impl Error {
    /// What the C library puts in `errno`.
    pub fn errno(self) -> c_int {
        self.describe().0
    }

    pub(crate) fn message(self) -> &'static CStr {
        self.describe().1
    }

    #[rustfmt::skip]
    fn describe(self) -> (c_int, &'static CStr) {
        use libc::*;
        match self {
            Self::NotInitialised => (EINVAL, c"libmpk has not been initialised"),
            Self::Unsupported => (ENOTSUP, c"this CPU or kernel has no protection keys (PKU)"),
            Self::NoKeys => (ENOSPC, c"other code in the process holds the protection keys"),
            Self::KeysBusy => (EBUSY, c"every protection key is held open by some thread"),
            Self::NoExecuteOnly => (ENOTSUP, c"execute-only memory needs protection keys"),
            Self::BadOption => (EINVAL, c"the eviction rate, key limit or query is out of range"),
            Self::BadId => (EINVAL, c"a group's id cannot be negative"),
            Self::BadSize => (EINVAL, c"the size is zero"),
            Self::BadProtection => (EINVAL, c"the protection is not made of PROT_READ, PROT_WRITE and PROT_EXEC"),
            Self::BadFlags => (EINVAL, c"the flags are unknown, or have MAP_FIXED, MAP_GROWSDOWN or MAP_HUGETLB"),
            Self::BadPointer => (EINVAL, c"the pointer is null or not the start of a live block"),
            Self::OutOfBounds => (ERANGE, c"the range does not lie within the group"),
            Self::NoSuchGroup => (ENOENT, c"no group has that id"),
            Self::GroupExists => (EEXIST, c"a group has that id already"),
            Self::NotOpen => (EPERM, c"this thread has not opened the group"),
            Self::TooDeep => (EOVERFLOW, c"this thread has opened the group too many times"),
            Self::NotWritable => (EACCES, c"the group is a shared mapping made without PROT_WRITE"),
            Self::NotExecutable => (EACCES, c"execution cannot be granted to one thread alone"),
            Self::HeapFull => (ENOMEM, c"the group has no room for a block of that size"),
            Self::MapLimit => (ENOMEM, c"the process has too many mappings; raise vm.max_map_count"),
            Self::ThreadUnreachable => (ETIMEDOUT, c"a thread did not give up a key: it blocks signal 33, is stopped, or /proc is missing"),
            Self::Reentered => (EDEADLK, c"a signal handler called libmpk while its thread was inside it"),
            Self::Os(errno) => (errno, c"a system call failed"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message().to_string_lossy())?;
        match *self {
            Self::Os(errno) => write!(f, ": {}", io::Error::from_raw_os_error(errno)),
            _ => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
