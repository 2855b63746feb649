// SPDX-License-Identifier: GPL-2.0

//! The system calls on a device's files.

use crate::error::{code::*, from_result, Result};
use crate::ffi::{c_char, c_int, c_long, c_uint, c_ulong};
use crate::types::{ForeignOwnable, Opaque};
use crate::uaccess::{UserPtr, UserSlice, UserSliceReader, UserSliceWriter};
use crate::ThisModule;
use bindings::{file, inode, loff_t};
use core::marker::PhantomData;
use core::mem::MaybeUninit;

type Borrowed<'a, D> = <<D as Driver>::File as ForeignOwnable>::Borrowed<'a>;

/// What a device does. Its files are streams, and so have no position.
pub trait Driver: Send + Sync + Sized + 'static {
    /// The private data of an open file. Several tasks may use it at once.
    type File: ForeignOwnable + Send + Sync;

    /// `open()`. It runs under the lock of all misc devices, so it must not register or drop one.
    fn open(&self) -> Result<Self::File>;

    /// The last `close()` of a file. That may come after the device has gone.
    fn release(_file: Self::File) {}

    /// `read()`, which returns the number of bytes that have gone into `to`.
    fn read(_file: Borrowed<'_, Self>, _to: &mut UserSliceWriter) -> Result {
        Err(EINVAL)
    }

    /// `write()`, which returns the number of bytes that have been taken out of `from`.
    fn write(_file: Borrowed<'_, Self>, _from: &mut UserSliceReader) -> Result {
        Err(EINVAL)
    }

    /// `ioctl()`, from a 64-bit program.
    fn ioctl(_file: Borrowed<'_, Self>, _command: u32, _argument: usize) -> Result<isize> {
        Err(ENOTTY)
    }
}

/// What is registered. The misc core gives `open` a pointer to the start of the first field.
#[repr(C)]
pub(super) struct Device<D> {
    pub(super) raw: Opaque<bindings::ironheap_device>,
    pub(super) driver: D,
}

/// The `struct file_operations` of a [`Driver`]. It must be a `static`, as files outlast devices.
///
/// # Invariants
///
/// `raw` has this file's functions for `D`, and never changes.
pub struct FileOperations<D> {
    pub(super) raw: bindings::file_operations,
    driver: PhantomData<fn(D) -> D>,
}

// SAFETY: By the type's invariants, it is only read.
unsafe impl<D> Sync for FileOperations<D> {}

impl<D: Driver> FileOperations<D> {
    /// Takes `&THIS_MODULE`, which then cannot be unloaded while a file is open.
    pub const fn new(module: &'static ThisModule) -> Self {
        let raw = bindings::file_operations {
            owner: module.as_ptr(),
            open: Some(open::<D>),
            release: Some(release::<D>),
            read: Some(read::<D>),
            write: Some(write::<D>),
            unlocked_ioctl: Some(ioctl::<D>),
            // SAFETY: Each field is a number, a pointer or an optional function.
            ..unsafe { MaybeUninit::zeroed().assume_init() }
        };
        Self {
            raw,
            driver: PhantomData,
        }
    }
}

/// # Safety
///
/// The misc core is opening `file` for a `Device<D>`.
unsafe extern "C" fn open<D: Driver>(inode: *mut inode, file: *mut file) -> c_int {
    // SAFETY: The core has put the device there, and holds the lock that deregistering it needs.
    let driver = unsafe { &(*(*file).private_data.cast::<Device<D>>()).driver };
    from_result(|| {
        // SAFETY: The file is valid, and has its operations.
        if !unsafe { bindings::ironheap_may_open(file) } {
            return Err(ENODEV);
        }
        let private = driver.open()?.into_foreign();
        // SAFETY: Nothing else uses the file yet. `stream_open` cannot fail.
        unsafe {
            (*file).private_data = private.cast_mut();
            Ok(bindings::stream_open(inode, file))
        }
    })
}

/// # Safety
///
/// `open::<D>` succeeded for `file`, which is not used again.
unsafe extern "C" fn release<D: Driver>(_inode: *mut inode, file: *mut file) -> c_int {
    // SAFETY: The data is from `into_foreign`, and no call borrows it any more.
    D::release(unsafe { D::File::from_foreign((*file).private_data) });
    0
}

/// # Safety
///
/// `open::<D>` succeeded for `file`, which is not released during `'a`.
unsafe fn borrow<'a, D: Driver>(file: *mut file) -> Borrowed<'a, D> {
    // SAFETY: The data is from `into_foreign`, and only `release` takes it back.
    unsafe { D::File::borrow((*file).private_data) }
}

/// # Safety
///
/// `open::<D>` succeeded for `file`, which the caller holds.
unsafe extern "C" fn read<D: Driver>(
    file: *mut file,
    buffer: *mut c_char,
    size: usize,
    _position: *mut loff_t,
) -> isize {
    let mut to = UserSlice::new(buffer as UserPtr, size).writer();
    from_result(|| {
        // SAFETY: As this function requires.
        D::read(unsafe { borrow::<D>(file) }, &mut to)?;
        Ok(size.saturating_sub(to.len()).try_into()?)
    })
}

/// # Safety
///
/// `open::<D>` succeeded for `file`, which the caller holds.
unsafe extern "C" fn write<D: Driver>(
    file: *mut file,
    buffer: *const c_char,
    size: usize,
    _position: *mut loff_t,
) -> isize {
    let mut from = UserSlice::new(buffer as UserPtr, size).reader();
    from_result(|| {
        // SAFETY: As this function requires.
        D::write(unsafe { borrow::<D>(file) }, &mut from)?;
        Ok(size.saturating_sub(from.len()).try_into()?)
    })
}

/// # Safety
///
/// `open::<D>` succeeded for `file`, which the caller holds.
unsafe extern "C" fn ioctl<D: Driver>(
    file: *mut file,
    command: c_uint,
    argument: c_ulong,
) -> c_long {
    // SAFETY: As this function requires.
    from_result(|| D::ioctl(unsafe { borrow::<D>(file) }, command, argument))
}
