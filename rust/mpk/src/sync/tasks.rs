// SPDX-License-Identifier: MIT OR Apache-2.0

//! The process's threads, as /proc shows them.

use crate::sys::{self, parse_number, File};
use crate::Result;
use std::ffi::CStr;
use std::io::Write;
use std::mem::{offset_of, MaybeUninit};

pub(super) struct Tasks(File);

impl Tasks {
    pub(super) fn open() -> Result<Self> {
        File::open(c"/proc/self/task").map(Self)
    }

    /// Exact at one moment, which a listing is not.
    pub(super) fn count(&self) -> Result<usize> {
        let mut status = MaybeUninit::<libc::stat>::zeroed();
        // SAFETY: There is room for the answer, and zeros are a valid one.
        let links = unsafe {
            sys::call(libc::SYS_fstat, [self.0 .0, status.as_mut_ptr() as usize])?;
            status.assume_init().st_nlink
        };
        Ok((links as usize).saturating_sub(2))
    }

    /// Gives `visit` each thread's id.
    pub(super) fn list(&self, mut visit: impl FnMut(usize)) -> Result<()> {
        const LENGTH: usize = offset_of!(libc::dirent64, d_reclen);
        const NAME: usize = offset_of!(libc::dirent64, d_name);

        let mut buffer = [0u8; 1024];
        // SAFETY: It touches no memory.
        unsafe { sys::call(libc::SYS_lseek, [self.0 .0, 0, libc::SEEK_SET as usize]) }?;
        loop {
            let arguments = [self.0 .0, buffer.as_mut_ptr() as usize, buffer.len()];
            // SAFETY: The buffer has that length.
            let mut entries = &buffer[..unsafe { sys::call(libc::SYS_getdents64, arguments) }?];
            if entries.is_empty() {
                return Ok(());
            }
            while !entries.is_empty() {
                let name = CStr::from_bytes_until_nul(&entries[NAME..]).unwrap_or_default();
                parse_number(name.to_bytes()).map(&mut visit);
                entries =
                    &entries[u16::from_ne_bytes([entries[LENGTH], entries[LENGTH + 1]]).into()..];
            }
        }
    }
}

/// Whether the thread will run none of the program's code: it has exited, or is the kernel's.
pub(super) fn never_runs(tid: usize) -> bool {
    // PF_EXITING, PF_IO_WORKER and PF_USER_WORKER.
    const FLAGS: usize = 0x4 | 0x10 | 0x4000;

    let flags = || {
        let (mut path, mut buffer) = ([0; 40], [0; 256]);
        write!(&mut path[..], "/proc/self/task/{tid}/stat").ok()?;
        let file = File::open(CStr::from_bytes_until_nul(&path).ok()?).ok()?;
        // The thread's name, in brackets, may hold anything.
        let after_name = file
            .read(&mut buffer)
            .ok()?
            .rsplit(|&it| it == b')')
            .next()?;
        parse_number(after_name.split(|&byte| byte == b' ').nth(7)?)
    };
    flags().is_some_and(|flags| flags & FLAGS != 0)
}
