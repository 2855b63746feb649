// SPDX-License-Identifier: GPL-2.0

//! The kernel's one mover, under its lock: its start, its modules, its thread and its statistics.

use crate::glue::{self, load_info, rerand_boot_info, rerand_outcome, rerand_statistic};
use crate::load::Load;
use crate::machine::{new_mover, Linux, MOVER_GFP};
use crate::settings::{self, DEMAND};
use core::ffi::c_void;
use core::ptr;
use ironheap_base::PAGE_SIZE;
use ironheap_linux::memory::{MetaMemory, Root};
use ironheap_rerand::plan::RunFlags;
use ironheap_rerand::policy::{Mode, Policy, StartError};
use ironheap_rerand::{ModuleId, Mover};
use kernel::bindings::module;

const NS_PER_MS: u64 = 1_000_000;

/// The mover, with its records in `M`. It can be read-only after boot. Every method may sleep.
///
/// # Invariants
///
/// The root is unset while the layer is off, and is edited only under `rerand_lock_mover()`. The
/// mover is never handed out, so nobody else can give it an address.
pub struct Rerand<M: MetaMemory>(Root<Mover<Linux<M>>, M>);

impl<M: MetaMemory> Rerand<M> {
    /// It does nothing until it is started.
    pub const fn off() -> Self {
        Self(Root::unset())
    }

    /// Does nothing while the layer is off.
    fn with_mover<T>(&self, action: impl FnOnce(&mut Mover<Linux<M>>) -> T) -> Option<T> {
        // SAFETY: Every edit takes this mutex, and `start` has set the root before any can begin.
        unsafe {
            glue::rerand_lock_mover();
            let result = self.0.edit(action);
            glue::rerand_unlock_mover();
            result
        }
    }

    /// Starts the layer, if the boot arguments ask for it and the CPU allows it.
    ///
    /// # Safety
    ///
    /// It is called once, from an initcall, before a module can be loaded or the layer has files.
    pub unsafe fn start(&self, info: &rerand_boot_info) -> rerand_outcome {
        // SAFETY: This function has the same conditions.
        let started = unsafe { self.try_start(info) };
        let policy = started.ok().flatten();
        rerand_outcome {
            error: (started.err()).map_or(ptr::null(), |error| error.describe().as_ptr()),
            encrypts: policy.is_some_and(|it| it.flags.has(RunFlags::ENCRYPTS)),
            switches_stacks: policy.is_some_and(|it| it.switches_stacks),
            has_bare_returns: policy.is_some_and(|it| it.has_bare_returns),
        }
    }

    /// # Safety
    ///
    /// As for [`Rerand::start`].
    unsafe fn try_start(&self, info: &rerand_boot_info) -> Result<Option<Policy>, StartError> {
        let Some(policy) = settings::choose_policy(info)? else {
            return Ok(None);
        };
        // SAFETY: This runs once. The mover is used under a mutex, and gets its modules only from
        // `add_module`, whose callers remove them in time.
        let mover =
            unsafe { new_mover(policy.switches_stacks) }.ok_or(StartError::NoAddressSpace)?;
        // SAFETY: The kernel is booting, and no thread, module or file exists that uses the root.
        unsafe { self.0.set(mover, MOVER_GFP) }.ok_or(StartError::NoMemory)?;
        // SAFETY: An initcall can start a thread, and there is none yet.
        if policy.flags.has(RunFlags::MOVES) && !unsafe { glue::rerand_start_mover() } {
            return Err(StartError::NoThread);
        }
        // SAFETY: The kernel is booting, and has neither modules nor the layer's files.
        unsafe { settings::enable(policy, info) };
        Ok(Some(policy))
    }

    /// If the module has a plan, gives its code an alias, and keeps it from being executed at its
    /// load address. Says whether there was memory for that.
    ///
    /// # Safety
    ///
    /// The current task is loading `module` from `info`, which `rerand_apply_plan` has accepted.
    /// None of it has run. [`Rerand::remove_module`] will be called before its memory is freed.
    pub unsafe fn add_module(&self, module: *mut module, info: *const load_info) -> bool {
        // SAFETY: The plan is applied after relocation, and the load goes on until this returns.
        let Some(code) = unsafe { Load::new(info) }.code(ModuleId(module as usize)) else {
            return true;
        };
        // SAFETY: `rerand_apply_plan` has checked that these pages are the module's code, of which
        // none has run.
        let is_nx = unsafe { glue::rerand_set_nx(code.load_address.0 as u64, code.pages) };
        let is_added = is_nx && self.with_mover(|mover| mover.add(code)) == Some(Ok(()));
        if is_added {
            DEMAND.raise(Mode::of(code.flags));
        }
        wake_thread();
        is_added
    }

    /// Unmaps the module's aliases, if it has any.
    ///
    /// # Safety
    ///
    /// The module's code will not run again.
    pub unsafe fn remove_module(&self, module: *mut module) {
        self.with_mover(|mover| mover.remove(ModuleId(module as usize)));
    }

    /// Does what is due, and sleeps until more is. The mover's thread repeats this.
    pub fn work_and_sleep(&self) {
        let period = Some(u64::from(settings::period_ms()) * NS_PER_MS).filter(|&it| it != 0);
        let pause = self.with_mover(|mover| mover.work(period)).flatten();
        // SAFETY: It takes any time, and only sleeps.
        unsafe { glue::rerand_mover_sleep(pause.unwrap_or(u64::MAX)) }
    }

    /// Moves every module, whatever the period.
    pub fn move_now(&self) {
        self.with_mover(|mover| mover.move_all());
        // The thread must come back for what is pinned.
        wake_thread();
    }

    /// The value of a file in sysfs.
    pub fn statistic(&self, which: rerand_statistic) -> u64 {
        let all = self.with_mover(|mover| mover.statistics());
        let all = all.unwrap_or_default();
        match which {
            glue::RERAND_MOVES => all.moves,
            glue::RERAND_FAILED_MOVES => all.failed_moves,
            glue::RERAND_PINNED => all.pinned as u64,
            glue::RERAND_OLDEST_PINNED_MS => all.oldest_pinned_ns / NS_PER_MS,
            glue::RERAND_TABLE_BYTES => (all.table_pages * PAGE_SIZE) as u64,
            glue::RERAND_LENT_STACKS => all.lent_stacks as u64,
            _ => 0,
        }
    }

    /// Writes a line for each module.
    ///
    /// # Safety
    ///
    /// `file` is a `struct seq_file` that is being shown.
    pub unsafe fn list_modules(&self, file: *mut c_void) {
        self.with_mover(|mover| {
            for status in mover.statuses() {
                let module = status.module_id.0 as *mut module;
                let mode = status.flags.describe().as_ptr();
                // SAFETY: The file is being shown. A module is removed from the mover, under the
                // lock that is held here, before its memory is freed.
                unsafe { glue::rerand_show_module(file, module, mode, status.moves, status.pinned) }
            }
        });
    }
}

#[inline]
fn wake_thread() {
    // SAFETY: It works at any time, even if there is no thread.
    unsafe { glue::rerand_wake_mover() }
}
