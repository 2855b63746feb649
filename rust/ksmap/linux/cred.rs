// SPDX-License-Identifier: GPL-2.0

//! The life of a `struct cred`. Any pointer to one may have been overwritten. Its tag is enough to
//! read by it and to count, but the gate writes by it only after a look at the heap.

use crate::gate::Gate;
use crate::glue::{self, gfp_t, ksmap_cred};
use crate::heap::{in_live_object, ProtectedObject};
use crate::private::{self, secrets};
use crate::started::Started;
use crate::task::Task;
use crate::window::Window;
use crate::{arch, groups, map};
use core::ffi::c_ulong;
use core::mem::{offset_of, size_of};
use core::ptr;
use ironheap_base::{Address, Cell, Cpus, Mistake};
use ironheap_ksmap::mistakes::{BAD_COUNT, CREDS_NOT_LIVE, REFUSED_WRITE, SEAL_BROKEN};
use ironheap_ksmap::{Author, CodedCount, CredCount, Holders, Miscount, Tag};
use ironheap_linux::cpu::Cpu;
use ironheap_linux::export;
use ironheap_linux::report::{report_and_oops_at, report_at, report_fatal_at};
use kernel::bindings::cred;

const WORD: usize = size_of::<usize>();

/// `struct cred` is its count, these, and its RCU union of two words. `cred.c` asserts that.
const FIELD_BYTES: usize = size_of::<cred>() - 3 * WORD;
const GROUPS: usize = offset_of!(cred, group_info);
const BLOB: usize = offset_of!(ksmap_cred, blob);

/// A `struct ksmap_cred`, as far as its blob.
///
/// # Invariants
///
/// It is the start of an object of the credentials' cache. While it has a tag, `count` leads to its
/// own word in ordinary memory.
#[repr(C)]
pub(crate) struct Cred {
    /// In place of `usage`.
    tag: Cell<usize, Gate>,
    fields: [Cell<usize, Gate>; FIELD_BYTES / WORD],
    /// These two are in place of the RCU union.
    skips_rcu: Cell<u32, Gate>,
    author: Author<Gate>,
    count: Cell<usize, Gate>,
    pub(crate) holders: Holders<Gate>,
}

const _: () = assert!(GROUPS == glue::IRONHEAP_CRED_GROUP_INFO as usize);
const _: () = assert!(size_of::<Cred>() == BLOB);
const _: () = assert!(offset_of!(Cred, count) == offset_of!(ksmap_cred, count));

/// The tag at `cred`, or zero for static credentials, which alone lie outside protected memory. A
/// pointer to a part of that which is not mapped oopses.
#[inline(always)]
pub(crate) fn tag_at(cred: Address) -> Tag {
    match map::contains(cred) {
        // SAFETY: Only the gate writes there, and any word will do.
        true => Tag(unsafe { (cred.0 as *const usize).read_volatile() }),
        false => Tag(0),
    }
}

impl Cred {
    /// The credentials at `cred`, if they have a tag. The caller has a reference, or holds RCU.
    #[inline(always)]
    pub(crate) fn at<'a>(cred: Address) -> Option<&'a Self> {
        // SAFETY: Only `ironheap_cred_new` makes a tag, and it goes before the object is freed.
        (secrets().is_tag_of(tag_at(cred), cred)).then(|| unsafe { &*(cred.0 as *const Self) })
    }

    #[inline(always)]
    fn address(&self) -> Address {
        Address(ptr::from_ref(self) as usize)
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> CredCount<'_, Gate> {
        CredCount {
            secrets: secrets(),
            tag: Tag(self.tag.get()),
            // SAFETY: `struct ksmap_cred_count` begins with that word, and outlasts the tag.
            coded: unsafe { &*(self.count.get() as *const CodedCount) },
            holders: &self.holders,
        }
    }

    fn groups(&self) -> Address {
        Address(self.fields[GROUPS / WORD - 1].get())
    }

    /// Whether `task` prepared them. Other drafts, root's among them, are not for it.
    pub(crate) fn has_author(&self, layer: Started, task: &Task) -> bool {
        (task.serial(layer)).is_some_and(|serial| self.author.is(serial))
    }

    /// Other tasks may read them under RCU from now on.
    #[inline(always)]
    fn share(&self, layer: Started) {
        #[cold]
        #[inline(never)]
        fn wait_for_rcu(layer: Started, cred: Address) {
            _ = with_live(layer, cred, |live| live.skips_rcu.set(0))
        }
        if self.skips_rcu.get() != 0 {
            wait_for_rcu(layer, self.address())
        }
    }
}

/// Runs `work` on `cred`, if that is a live object of the credentials' cache.
#[inline]
pub(crate) fn with_live<R>(
    layer: Started,
    cred: Address,
    work: impl FnOnce(&Cred) -> R,
) -> Option<R> {
    let is_cred =
        |object: &ProtectedObject<'_>| private::caches().is_some_and(|it| object.is_in(it.creds));
    in_live_object(layer.protected(), cred, 0, is_cred, |start, _| {
        Cred::at(cred).filter(|_| start == cred).map(work)
    })?
}

/// Drops references, and says whether they were the last. A refusal is reported.
#[inline(always)]
pub(crate) fn put(cred: Address, references: u32, caller: c_ulong) -> bool {
    // Once the references have gone, only RCU keeps the credentials.
    let pin = Cpu::pin();
    let dropped = Cred::at(cred).map(|live| live.count().put(references));
    drop(pin);
    match dropped {
        Some(Ok(was_last)) => return was_last,
        Some(Err(Miscount)) => report_at(BAD_COUNT, cred, caller),
        None if map::contains(cred) => report_at(CREDS_NOT_LIVE, cred, caller),
        None => {}
    }
    false
}

/// Says whether a [`with_live`] did its work. If not, it reports that, and the caller must oops.
fn must(done: Option<Option<()>>, mistake: Mistake, cred: Address, caller: c_ulong) -> bool {
    let done = done.flatten().is_some();
    if !done {
        report_fatal_at(mistake, cred, caller);
    }
    done
}

/// Gives the zeroed object at `new` the fields of `from`, unless that is null, and its blob.
///
/// # Safety
///
/// As for [`ironheap_cred_new`]. The object is the caller's.
#[allow(unused_variables)] // Without security modules there is no blob.
unsafe fn copy_fields(new: Address, from: Address, blob_bytes: usize) {
    // SAFETY: Both have those fields. A blob of that size fits behind the new one's.
    unsafe {
        if from.0 != 0 {
            arch::write(new.plus(WORD), from.plus(WORD).0 as *const u8, FIELD_BYTES);
        }
        #[cfg(CONFIG_SECURITY)]
        if blob_bytes != 0 {
            let (field, blob) = (new.plus(offset_of!(cred, security)), new.plus(BLOB));
            if from.0 != 0 {
                arch::write(blob, (*(from.0 as *const cred)).security.cast(), blob_bytes);
            }
            arch::write(field, ptr::from_ref(&blob).cast(), WORD);
        }
    }
}

// SAFETY: Only the entry points below use it, and C calls them only while the layer is on.
const STARTED: Started = unsafe { Started::assume() };

export!(
    /// Makes credentials with one reference, `task` for their author and, unless `from` is null, its
    /// fields and a reference to its groups. Returns null if there was no memory.
    ///
    /// # Safety
    ///
    /// `from` is null, or is a `struct cred` with a blob of `blob_bytes`, which fit in a `struct
    /// ksmap_cred`. `count` is an unused `struct ksmap_cred_count`, which outlasts the result.
    unsafe fn ironheap_cred_new(
        task: &Task,
        from: Address,
        blob_bytes: usize,
        count: Address,
        nonce: u32,
        caller: c_ulong,
    ) -> Address {
        let (Some(caches), Some(serial)) = (private::caches(), task.serial(STARTED)) else {
            return Address(0);
        };
        let fill = |object: Address| {
            // SAFETY: The object is new and of the credentials' cache, and zeroes are valid cells.
            let new = unsafe {
                copy_fields(object, from, blob_bytes);
                &*(object.0 as *const Cred)
            };
            new.author.set(serial);
            new.count.set(count.0);
            new.tag.set(secrets().tag(object, nonce).0);
            new.count().start();
            if !groups::hold(STARTED, new.groups(), 1) {
                report_and_oops_at(CREDS_NOT_LIVE, from, caller)
            }
            object
        };
        let (gfp, site): (gfp_t, _) = (kernel::bindings::GFP_KERNEL, Address(caller as usize));
        (STARTED
            .protected()
            .alloc_and_fill(caches.creds, gfp, site, fill))
        .unwrap_or(Address(0))
    }

    /// With `shared`, other tasks may read them under RCU from now on. The caller would go on without
    /// its references, and so does not outlive a refusal.
    fn ironheap_cred_get(cred: Address, references: u32, shared: bool, caller: c_ulong) {
        match Cred::at(cred) {
            Some(live) if live.count().get(references).is_err() => {
                report_and_oops_at(BAD_COUNT, cred, caller)
            }
            Some(live) if shared => live.share(STARTED),
            None if map::contains(cred) => report_and_oops_at(CREDS_NOT_LIVE, cred, caller),
            _ => {}
        }
    }

    /// Says whether it took a reference.
    fn ironheap_cred_get_unless_dead(cred: Address, caller: c_ulong) -> bool {
        let Some(live) = Cred::at(cred) else {
            if map::contains(cred) {
                report_at(CREDS_NOT_LIVE, cred, caller);
            }
            return !map::contains(cred);
        };
        let taken = live.count().get_unless_dead();
        match taken {
            Ok(true) => live.share(STARTED),
            Ok(false) => {}
            // Its caller would try again for ever.
            Err(Miscount) => report_and_oops_at(BAD_COUNT, cred, caller),
        }
        taken == Ok(true)
    }

    fn ironheap_cred_put(cred: Address, references: u32, caller: c_ulong) -> bool {
        put(cred, references, caller)
    }

    fn ironheap_cred_seal(holder: Address, cred: Address) -> usize {
        secrets().seal(holder, cred.0 ^ tag_at(cred).0)
    }

    /// One that does not is reported.
    fn ironheap_cred_seal_fits(
        holder: Address,
        cred: Address,
        seal: usize,
        caller: c_ulong,
    ) -> bool {
        let fits = ironheap_cred_seal(holder, cred) == seal;
        if !fits {
            report_at(SEAL_BROKEN, cred, caller);
        }
        fits
    }

    /// Writes a field, or a part of the blob, of credentials that are dead, or that `task` prepared
    /// and no task has had.
    ///
    /// # Safety
    ///
    /// `offset` and `bytes` are a field's, and `value` is one of its type.
    unsafe fn ironheap_cred_write(
        task: &Task,
        cred: Address,
        offset: usize,
        value: *const u8,
        bytes: usize,
        caller: c_ulong,
    ) -> bool {
        let end = offset.saturating_add(bytes);
        let is_field = (offset >= WORD && end <= offset_of!(Cred, author))
            || (offset >= BLOB && end <= size_of::<ksmap_cred>());
        let written = with_live(STARTED, cred, |live| {
            let is_draft = !live.holders.is_sealed() && live.has_author(STARTED, task);
            (is_field && (is_draft || live.count().is_dead())).then_some(())?;
            let _window = Window::open();
            if offset == GROUPS {
                // SAFETY: The value has the type of that field, which is a pointer.
                let new = unsafe { value.cast::<Address>().read() };
                groups::hold(STARTED, new, 0).then_some(())?;
                groups::release(STARTED, live.groups(), 0, caller);
            }
            // SAFETY: The bytes are a field of this live object, and `value` has as many.
            unsafe { arch::write(cred.plus(offset), value, bytes) };
            Some(())
        });
        must(written, REFUSED_WRITE, cred, caller)
    }

    /// Lets whichever task next calls [`ironheap_cred_take_over`] finish `task`'s draft.
    fn ironheap_cred_hand_over(task: &Task, cred: Address, caller: c_ulong) -> bool {
        let marked = with_live(STARTED, cred, |live| {
            (live.author.hand_over(task.serial(STARTED)?)).then_some(())
        });
        must(marked, REFUSED_WRITE, cred, caller)
    }

    fn ironheap_cred_take_over(task: &Task, cred: Address, caller: c_ulong) -> bool {
        let taken = with_live(STARTED, cred, |live| {
            (live.author.take_over(task.serial(STARTED)?)).then_some(())
        });
        must(taken, REFUSED_WRITE, cred, caller)
    }

    /// Says whether `cred` has no reference left, and `count` is its own. RCU's queue is ordinary
    /// memory, so what comes from there is asked. A refusal is reported.
    fn ironheap_cred_is_dead(cred: Address, count: Address, caller: c_ulong) -> bool {
        let is_dead =
            Cred::at(cred).is_some_and(|it| it.count.get() == count.0 && it.count().is_dead());
        if !is_dead {
            report_at(BAD_COUNT, cred, caller);
        }
        is_dead
    }

    /// Frees dead credentials, and drops their references to their groups. Says whether it has, and
    /// so whether their count can be freed.
    fn ironheap_cred_free(cred: Address, caller: c_ulong) -> bool {
        let window = Window::open();
        let held = with_live(STARTED, cred, |live| {
            let (count, groups) = (live.count(), live.groups());
            // Of two who free them at once, one takes the tag.
            (count.is_dead() && live.tag.compare_and_swap(count.tag.0, 0)).then_some(groups)
        });
        let Some(groups) = held.flatten() else {
            drop(window);
            report_at(BAD_COUNT, cred, caller);
            return false;
        };
        // It cannot be refused, as the object was live.
        _ = (STARTED.protected().heap()).free(cred, None, Address(caller as usize));
        groups::release(STARTED, groups, 1, caller);
        true
    }
);
