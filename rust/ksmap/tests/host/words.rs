// SPDX-License-Identifier: GPL-2.0

//! The names and reports that the manual shows.

use ironheap_base::{Address, Violation};
use ironheap_ksmap::{mistakes, Mode};

#[test]
fn each_mode_has_its_name() {
    for (mode, name) in [
        (Mode::Off, c"off"),
        (Mode::Cred, c"cred"),
        (Mode::All, c"all"),
    ] {
        assert_eq!((mode.name(), Mode::from_name(name)), (name, Some(mode)));
    }
    assert_eq!(Mode::from_name(c"al"), None);
}

#[test]
fn each_mistake_has_its_counter_and_its_text() {
    let check = |mistake, counter, text: &str| {
        let violation = Violation {
            mistake,
            address: Address(0),
            cache: None,
        };
        assert_eq!(violation.kind().counter, counter);
        assert_eq!(violation.to_string(), text);
    };
    for (mistake, counter, text) in [
        (mistakes::REFUSED_WRITE, c"refused_write", "refused write"),
        (mistakes::FORGED_CACHE, c"forged_cache", "forged cache"),
        (mistakes::BAD_COUNT, c"bad_count", "bad reference count"),
        (
            mistakes::CHANGED_REGISTERS,
            c"changed_registers",
            "changed registers",
        ),
    ] {
        check(mistake, counter, &format!("{text} in no cache"));
    }
    for (mistake, reason) in [
        (mistakes::CREDS_NOT_LIVE, "they are not live"),
        (mistakes::CREDS_OF_ANOTHER, "they are another's"),
        (mistakes::GROUPS_NOT_LIVE, "the groups are not live"),
        (mistakes::RECORD_REPLACED, "the task's record was replaced"),
        (mistakes::CRED_REPLACED, "the task's cred was replaced"),
        (
            mistakes::REAL_CRED_REPLACED,
            "the task's real_cred was replaced",
        ),
    ] {
        let text = format!("forged credentials in no cache: {reason}");
        check(mistake, c"forged_credentials", &text);
    }
}
