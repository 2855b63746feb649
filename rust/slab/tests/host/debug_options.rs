// SPDX-License-Identifier: GPL-2.0

//! The syntax of `slab_debug=`.

use ironheap_slab::DebugOptions;

/// The letters that `options` give `cache`, if they say anything of it.
fn letters(options: &str, cache: &str) -> Option<String> {
    let choice = DebugOptions(options.as_bytes()).choice_for(cache.as_bytes())?;
    let checks = choice.debugging;
    let set = [
        checks.free_list,
        checks.red_zones,
        checks.poison,
        checks.store_user,
        choice.fault_injection,
    ];
    Some(
        "FZPUA"
            .chars()
            .zip(set)
            .filter_map(|(letter, on)| on.then_some(letter))
            .collect(),
    )
}

#[test]
fn each_cache_gets_its_block() {
    for (options, expected) in [
        ("", Some("FZPU")),
        ("zU", Some("ZU")),
        ("A", Some("A")),
        ("-", Some("")),
        ("FZ-P", Some("P")),
        ("F;Z", Some("Z")),
        (",dentry", Some("FZPU")),
        ("P,filp,dentry", Some("P")),
        ("P,dent*", Some("P")),
        ("P,*", Some("P")),
        ("P,dent", None),
        ("P,dentry2", None),
        ("P,", None),
        ("P,dentry;U,dentry", Some("P")),
        (";;Z,filp;;U,dentry;", Some("U")),
        ("FZ;-,dentry", Some("")),
        ("U,filp;FZ", Some("FZ")),
        ("ZxP", Some("ZP")),
    ] {
        assert_eq!(letters(options, "dentry").as_deref(), expected, "{options}");
    }
}

#[test]
fn a_choice_says_whether_the_cache_was_named() {
    let is_named = |cache: &[u8]| {
        DebugOptions(b"U;U,filp")
            .choice_for(cache)
            .unwrap()
            .is_named
    };
    assert!(is_named(b"filp") && !is_named(b"dentry"));
}

#[test]
fn unknown_letters_are_found_outside_names() {
    let unknown = DebugOptions(b"FT,xyz;o-\xff").unknown_letters();
    assert_eq!(unknown.collect::<Vec<_>>(), b"To\xff");
}

#[test]
fn any_block_can_ask_for_owners() {
    for (options, expected) in [("", true), (",a", true), ("Z;U,a", true), ("Z,U", false)] {
        assert_eq!(
            DebugOptions(options.as_bytes()).stores_users(),
            expected,
            "{options}"
        );
    }
}
