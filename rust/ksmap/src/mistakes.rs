// SPDX-License-Identifier: GPL-2.0

//! The mistakes that only this layer catches.

use ironheap_base::{Kind, Mistake};

/// Asked the gate to reach outside a live object of the cache that it named, or to change
/// credentials that it may not.
pub const REFUSED_WRITE: Mistake = plain(&Kind {
    counter: c"refused_write",
    text: "refused write",
});

/// Passed something for a cache that is not one.
pub const FORGED_CACHE: Mistake = plain(&Kind {
    counter: c"forged_cache",
    text: "forged cache",
});

/// Dropped a reference that it cannot have held, or took one to a dead object.
pub const BAD_COUNT: Mistake = plain(&Kind {
    counter: c"bad_count",
    text: "bad reference count",
});

/// Changed the saved registers of an interrupted context that may open the gate.
pub const CHANGED_REGISTERS: Mistake = plain(&Kind {
    counter: c"changed_registers",
    text: "changed registers",
});

/// Used a pointer that leads to no live credentials.
pub const CREDS_NOT_LIVE: Mistake = forged_credentials("they are not live");

/// Gave a task credentials that are not for it.
pub const CREDS_OF_ANOTHER: Mistake = forged_credentials("they are another's");

/// Used a pointer that leads to no live group list.
pub const GROUPS_NOT_LIVE: Mistake = forged_credentials("the groups are not live");

/// Changed the offset of a task's record.
pub const RECORD_REPLACED: Mistake = forged_credentials("the task's record was replaced");

/// Changed a sealed pointer to credentials, such as a file's, or outlived them.
pub const SEAL_BROKEN: Mistake = forged_credentials("they are not those that their holder had");

/// Changed a task's `cred`.
pub const CRED_REPLACED: Mistake = forged_credentials("the task's cred was replaced");

/// Changed a task's `real_cred`.
pub const REAL_CRED_REPLACED: Mistake = forged_credentials("the task's real_cred was replaced");

/// Changed the offset of a record that is not a task's.
pub const HANDLE_REPLACED: Mistake = changed_privilege("the record was replaced");

/// Changed a task's `ptracer_cred`.
pub const PTRACER_CHANGED: Mistake = changed_privilege("the task's ptracer_cred");

/// Changed a task's seccomp mode, flag or filter.
pub const SECCOMP_CHANGED: Mistake = changed_privilege("the task's seccomp state");

/// Changed a task's `no_new_privs`.
pub const NO_NEW_PRIVS_CHANGED: Mistake = changed_privilege("the task's no_new_privs");

/// Changed a user namespace's owner, parent or maps.
pub const USER_NS_CHANGED: Mistake = changed_privilege("a user namespace");

const fn changed_privilege(reason: &'static str) -> Mistake {
    Mistake::Other {
        kind: &Kind {
            counter: c"changed_privilege",
            text: "changed privilege",
        },
        reason: Some(reason),
    }
}

const fn plain(kind: &'static Kind) -> Mistake {
    Mistake::Other { kind, reason: None }
}

const fn forged_credentials(reason: &'static str) -> Mistake {
    Mistake::Other {
        kind: &Kind {
            counter: c"forged_credentials",
            text: "forged credentials",
        },
        reason: Some(reason),
    }
}
