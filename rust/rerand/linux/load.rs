// SPDX-License-Identifier: GPL-2.0

//! Following a module's plan as it is loaded. One without a plan runs at its load address.

use crate::glue::{self, load_info};
use crate::settings::policy;
use core::ffi::{c_char, CStr};
use core::ptr::{self, NonNull};
use ironheap_base::Address;
use ironheap_linux::export;
use ironheap_rerand::plan::{self, Plan, PlanError, RunFlags, Sections};
use ironheap_rerand::{Code, ModuleId};

/// A module on its way through `load_module()`.
///
/// # Invariants
///
/// The current task is loading the module, whose sections have their addresses.
pub(crate) struct Load(*const load_info);

impl Load {
    /// # Safety
    ///
    /// The current task is loading that module and has relocated it. The result does not outlive
    /// the loader's call.
    #[inline]
    pub(crate) unsafe fn new(info: *const load_info) -> Self {
        Self(info)
    }

    /// It is empty if the module has none of that name.
    fn section(&self, name: &CStr) -> NonNull<[u8]> {
        // SAFETY: The section headers last for as long as the module is being loaded.
        let found = unsafe { glue::rerand_find_section(self.0, name.as_ptr()) };
        let start = NonNull::new(found.start).unwrap_or(NonNull::dangling());
        NonNull::slice_from_raw_parts(start, found.bytes)
    }

    fn address_of(&self, name: &CStr) -> Address {
        Address(self.section(name).cast::<u8>().as_ptr() as usize)
    }

    /// The plan and how it is to be followed, if there is one and the layer is on.
    fn plan(&self) -> Result<Option<(Plan<'_>, RunFlags)>, PlanError> {
        // SAFETY: It lies in the loader's copy of the file, where nobody writes to it.
        let bytes = unsafe { self.section(plan::PLAN).as_ref() };
        let Some(policy) = policy().filter(|_| !bytes.is_empty()) else {
            return Ok(None);
        };
        let plan = Plan::parse(bytes)?;
        let flags = plan.header.grant(policy.flags);
        Ok(Some((plan, flags)))
    }

    /// What the mover needs to know, if the module is to run from an alias.
    pub(crate) fn code(&self, module_id: ModuleId) -> Option<Code> {
        let (plan, flags) = self.plan().ok()??;
        Some(Code {
            module_id,
            load_address: self.address_of(plan::TEXT),
            pages: plan.header.code_pages as usize,
            current: self.address_of(plan::CURRENT),
            flags,
        })
    }

    /// # Safety
    ///
    /// The module's sections are writable, and nobody else uses them.
    unsafe fn apply_plan(&self) -> Result<(), PlanError> {
        let Some((plan, flags)) = self.plan()? else {
            return Ok(());
        };
        let (text, current) = (self.address_of(plan::TEXT), self.address_of(plan::CURRENT));
        plan::check_addresses(text, current, self.section(plan::CURRENT).len())?;
        // SAFETY: The sections are writable and unshared, and the loader has laid them out apart.
        let sections = unsafe {
            Sections {
                text: self.section(plan::TEXT).as_mut(),
                alternatives: self.section(plan::ALTERNATIVES).as_mut(),
                got: self.section(plan::GOT).as_ref(),
            }
        };
        // SAFETY: It reads the address in a way that cannot fault.
        let may_branch_to = |address| unsafe { glue::rerand_may_branch_to(address) };
        plan.apply(flags, sections, may_branch_to)?;
        // SAFETY: `apply` has checked that the text has so many pages.
        unsafe { glue::rerand_mark_code_pages(text.0 as u64, plan.header.code_pages as usize) };
        for ((name, size), count) in plan::SITE_TABLES.into_iter().zip(plan.header.fixed_sites) {
            // SAFETY: Only this task uses the section headers, and a section can only shrink.
            unsafe { glue::rerand_trim_section(self.0, name.as_ptr(), count as usize * size) };
        }
        Ok(())
    }
}

export!(
    /// Makes the module's code fit to run from an alias. Returns why it cannot be loaded, or null.
    ///
    /// # Safety
    ///
    /// The current task has just relocated the module.
    unsafe fn rerand_apply_plan(info: *const load_info) -> *const c_char {
        // SAFETY: Right after relocation the module is writable, and only its loader uses it.
        let error = unsafe { Load::new(info).apply_plan() }.err();
        error.map_or(ptr::null(), |error| error.describe().as_ptr())
    }
);
