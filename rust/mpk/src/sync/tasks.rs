// SPDX-License-Identifier: MIT OR Apache-2.0

//! The process's threads, as /proc shows them.

use super::thread_ids;
use crate::error::{Error, Result};
use crate::sys::{self, parse_number, File};
use std::ffi::CStr;
use std::io::Write;
use std::mem::{offset_of, MaybeUninit};

const FOLDER: &CStr = c"/proc/self/task";

pub(super) enum Tasks {
    Folder(File),
    /// For when no file can be opened.
    ById,
}

impl Tasks {
    pub(super) fn open() -> Result<Self> {
        File::open(FOLDER).map(Self::Folder)
    }

    /// Exact at one moment, which a listing is not.
    pub(super) fn count(&self) -> Result<usize> {
        let mut status = MaybeUninit::<libc::stat>::zeroed();
        let answer = status.as_mut_ptr() as usize;
        let (folder, path, flags) = match self {
            Self::Folder(folder) => (folder.0, c"", libc::AT_EMPTY_PATH as usize),
            Self::ById => (libc::AT_FDCWD as usize, FOLDER, 0),
        };
        // SAFETY: The path ends with a zero, there is space for the answer, and zeros are valid.
        let links = unsafe {
            sys::call(
                libc::SYS_newfstatat,
                [folder, path.as_ptr() as _, answer, flags],
            )?;
            status.assume_init().st_nlink
        };
        Ok((links as usize).saturating_sub(2))
    }

    /// Gives `visit` each thread's id.
    pub(super) fn list(&self, mut visit: impl FnMut(usize)) -> Result<()> {
        const LENGTH: usize = offset_of!(libc::dirent64, d_reclen);
        const NAME: usize = offset_of!(libc::dirent64, d_name);

        let Self::Folder(folder) = self else {
            return thread_ids::list(|| self.count(), visit);
        };
        let mut buffer = [0u8; 1024];
        // SAFETY: It touches no memory.
        unsafe { sys::call(libc::SYS_lseek, [folder.0, 0, libc::SEEK_SET as usize]) }?;
        loop {
            let arguments = [folder.0, buffer.as_mut_ptr() as usize, buffer.len()];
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

    /// Whether the thread will run none of the program's code: it has exited, or is the kernel's.
    /// Fails only for lack of a descriptor.
    pub(super) fn never_runs(&self, tid: usize) -> Result<bool> {
        match self {
            Self::Folder(_) => match exits_or_is_the_kernels(tid) {
                Err(error) if !is_lack_of_descriptors(error) => Ok(false),
                result => result,
            },
            Self::ById => Ok(has_left_its_memory(tid)),
        }
    }
}

pub(super) fn is_lack_of_descriptors(error: Error) -> bool {
    matches!(error, Error::Os(libc::EMFILE | libc::ENFILE))
}

fn path_of<'a>(tid: usize, name: &str, buffer: &'a mut [u8; 48]) -> &'a CStr {
    let _ = write!(&mut buffer[..], "/proc/self/task/{tid}/{name}\0");
    CStr::from_bytes_until_nul(buffer).unwrap_or_default()
}

fn exits_or_is_the_kernels(tid: usize) -> Result<bool> {
    // PF_EXITING, PF_IO_WORKER and PF_USER_WORKER.
    const FLAGS: usize = 0x4 | 0x10 | 0x4000;

    let mut buffer = [0; 256];
    let line = File::open(path_of(tid, "stat", &mut [0; 48]))?.read(&mut buffer)?;
    // The thread's name, in brackets, may hold anything.
    let flags = (line.rsplit(|&byte| byte == b')').next())
        .and_then(|after_name| parse_number(after_name.split(|&byte| byte == b' ').nth(7)?));
    Ok(flags.is_some_and(|flags| flags & FLAGS != 0))
}

/// The link to the program is there, but leads nowhere.
fn has_left_its_memory(tid: usize) -> bool {
    let (mut path, mut target) = ([0; 48], 0u8);
    let path = path_of(tid, "exe", &mut path).as_ptr() as usize;
    let (here, link_itself) = (libc::AT_FDCWD as usize, libc::AT_SYMLINK_NOFOLLOW as usize);
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: The path ends with a zero, and there is space for each answer.
    unsafe {
        let link = sys::call(libc::SYS_readlinkat, [here, path, &raw mut target as _, 1]);
        let arguments = [here, path, status.as_mut_ptr() as _, link_itself];
        link == Err(Error::Os(libc::ENOENT)) && sys::call(libc::SYS_newfstatat, arguments).is_ok()
    }
}
