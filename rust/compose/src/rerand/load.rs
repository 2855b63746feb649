// SPDX-License-Identifier: GPL-2.0

//! Following a module's plan as it is loaded. One without a plan stays at home.

use super::boot::{note_module, wanted};
use super::{wake_mover, with_mover};
use crate::glue::{self, load_info, module};
use core::ffi::{c_char, CStr};
use core::mem::size_of;
use core::ptr::{self, NonNull};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_rerand::plan::{self, Facts, Flaw, Plan, Sections};
use ironheap_rerand::{Code, Owner};

/// # Invariants
///
/// The module is being loaded by the current task, and its sections have their addresses.
struct Load(*const load_info);

impl Load {
    /// It is empty if the module has none of that name.
    fn section(&self, name: &CStr) -> NonNull<[u8]> {
        // SAFETY: By the type's invariants.
        let found = unsafe { glue::ironheap_find_section(self.0, name.as_ptr()) };
        let start = NonNull::new(found.start).unwrap_or(NonNull::dangling());
        NonNull::slice_from_raw_parts(start, found.bytes)
    }

    /// The plan and how it is to be followed, if there is one and the layer is on.
    fn plan(&self) -> Result<Option<(Plan<'_>, Facts)>, Flaw> {
        // SAFETY: It lies in the loader's copy of the file, where nobody writes to it.
        let bytes = unsafe { self.section(plan::PLAN).as_ref() };
        let Some(wanted) = wanted().filter(|_| !bytes.is_empty()) else {
            return Ok(None);
        };
        let plan = Plan::parse(bytes)?;
        let facts = plan.header.grant(wanted);
        Ok(Some((plan, facts)))
    }

    fn address_of(&self, name: &CStr) -> Address {
        Address(self.section(name).cast::<u8>().as_ptr() as usize)
    }

    /// # Safety
    ///
    /// The module's sections are writable, and nobody else uses them.
    unsafe fn edit(&self) -> Result<(), Flaw> {
        let Some((plan, facts)) = self.plan()? else {
            return Ok(());
        };
        if self.address_of(plan::TEXT).0 % PAGE_SIZE != 0
            || self.address_of(plan::CURRENT).0 % size_of::<usize>() != 0
            || self.section(plan::CURRENT).len() != size_of::<usize>()
        {
            return Err(Flaw::Misfit);
        }
        // SAFETY: The caller vouches for them, and the loader has laid them out apart.
        let sections = unsafe {
            Sections {
                text: self.section(plan::TEXT).as_mut(),
                alternatives: self.section(plan::ALTERNATIVES).as_mut(),
                got: self.section(plan::GOT).as_ref(),
            }
        };
        // SAFETY: It reads the address in a way that cannot fault.
        plan.apply(facts, sections, |it| unsafe {
            glue::ironheap_may_branch_to(it)
        })?;
        let (home, pages) = (self.address_of(plan::TEXT), plan.header.code_pages as usize);
        // SAFETY: The plan has checked that these pages are the module's.
        unsafe { glue::ironheap_mark_home(home.0 as u64, pages) };
        for ((name, size), count) in plan::SITE_TABLES.into_iter().zip(plan.header.fixed_sites) {
            // SAFETY: By the type's invariants.
            unsafe { glue::ironheap_trim_section(self.0, name.as_ptr(), count as usize * size) };
        }
        Ok(())
    }
}

/// Makes the module's code fit to run from an alias. Returns why it cannot be loaded, or null.
///
/// # Safety
///
/// The current task has just relocated the module.
#[no_mangle]
unsafe extern "C" fn ironheap_edit_module(info: *const load_info) -> *const c_char {
    // SAFETY: The caller vouches for it.
    let flaw = unsafe { Load(info).edit() }.err();
    flaw.map_or(ptr::null(), |flaw| flaw.describe().as_ptr())
}

/// Closes the module's home and gives it an alias. Says whether there was memory for that.
///
/// # Safety
///
/// [`ironheap_edit_module`] has accepted `info`, and [`ironheap_stop_module`] will be called before
/// the module's memory is freed.
#[no_mangle]
unsafe extern "C" fn ironheap_start_module(owner: *mut module, info: *const load_info) -> bool {
    let load = Load(info);
    let Ok(Some((plan, facts))) = load.plan() else {
        return true;
    };
    let code = Code {
        owner: Owner(owner as usize),
        home: load.address_of(plan::TEXT),
        pages: plan.header.code_pages as usize,
        current: load.address_of(plan::CURRENT),
        facts,
    };
    // SAFETY: The edit has checked that these pages are the module's. None of it runs yet.
    let is_closed = unsafe { glue::ironheap_close_home(code.home.0 as u64, code.pages) };
    let has_started = is_closed && with_mover(|mover| mover.add(code)) == Some(Ok(()));
    if has_started {
        note_module(facts);
    }
    wake_mover();
    has_started
}

#[no_mangle]
extern "C" fn ironheap_stop_module(owner: *mut module) {
    with_mover(|mover| mover.remove(Owner(owner as usize)));
}
