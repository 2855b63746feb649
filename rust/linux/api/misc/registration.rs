// SPDX-License-Identifier: GPL-2.0

//! A device's place in `/dev`.

use super::operations::{Device, Driver, FileOperations};
use crate::alloc::{flags::GFP_KERNEL, KBox};
use crate::error::{to_result, Result};
use crate::ffi::c_int;
use crate::str::CStr;
use crate::types::Opaque;
use core::pin::Pin;

/// A misc device, which can be opened until this is dropped. Making and dropping it may sleep.
///
/// One that is never dropped is deregistered as its module goes.
///
/// # Invariants
///
/// `device` has been registered, with the [`FileOperations`] of `D`.
pub struct Registration<D: Driver> {
    device: Pin<KBox<Device<D>>>,
}

// SAFETY: Any task may deregister the device, and a driver is `Send`.
unsafe impl<D: Driver> Send for Registration<D> {}
// SAFETY: A shared registration gives only `&D`, and a driver is `Sync`.
unsafe impl<D: Driver> Sync for Registration<D> {}

impl<D: Driver> Registration<D> {
    /// Makes `/dev/NAME`, with a free minor number. Only root can open it, unless udev says more.
    ///
    /// Let it be the last step of a module's `init` that can fail, as `insmod` must otherwise wait
    /// until each file is closed. It fails with `ENODEV` once the module has gone.
    pub fn new(
        name: &'static CStr,
        operations: &'static FileOperations<D>,
        driver: D,
    ) -> Result<Self> {
        let misc = bindings::miscdevice {
            minor: bindings::MISC_DYNAMIC_MINOR as c_int,
            name: name.as_char_ptr(),
            fops: &operations.raw,
            ..Default::default()
        };
        let raw = Opaque::new(bindings::ironheap_device {
            misc,
            ..Default::default()
        });
        let device = KBox::pin(Device { raw, driver }, GFP_KERNEL)?;
        // The pointer is to the whole device, which `open` needs.
        let raw = core::ptr::from_ref(&*device).cast_mut().cast();
        // SAFETY: The device is pinned until it is deregistered. What it points to lasts as long as
        // the module of `operations`, which deregisters it at the latest.
        to_result(unsafe { bindings::ironheap_register_device(raw) })?;
        // INVARIANT: It has just been registered.
        Ok(Self { device })
    }

    /// What the device was registered with.
    pub fn driver(&self) -> &D {
        &self.device.driver
    }
}

impl<D: Driver> Drop for Registration<D> {
    fn drop(&mut self) {
        // SAFETY: By the type's invariants. It waits for any `open`, which alone uses the device.
        unsafe { bindings::ironheap_deregister_device(self.device.raw.get()) }
    }
}
