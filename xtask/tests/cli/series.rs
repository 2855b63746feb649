// SPDX-License-Identifier: GPL-2.0
//! `dist series`, and its `--import`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use xtask::{files, process};

use crate::sandbox::{one_line_patch, succeeded, Sandbox, OUR_FILE};

const CORE: &str = "checkout/kernel-glue/core/series.toml";
const IMPORT: &str = "dist series --import rebased";

fn description(part: &str) -> String {
    format!("[[files]]\nmessage = 'add {part}' # Stays.\n[option]\nmessage = 'offer {part}'\n")
}

/// With the layers `blue` and `red`. Red has two patches, and a header that compose's includes.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for layer in ["blue", "red"] {
        sandbox.kernel_layer(layer);
    }
    for part in ["core", "compose", "blue", "red"] {
        sandbox.write(
            &format!("checkout/kernel-glue/{part}/series.toml"),
            &description(part),
        );
    }
    for (name, text) in [
        ("glue/core/Kconfig", "config IRONHEAP\n"),
        ("glue/Kconfig", "source \"mm/ironheap/red/Kconfig\"\n"),
        ("glue/Makefile", "obj-y += ours.o\nobj-y += red/\n"),
        ("glue/api/mod.rs", "mod own;\n#[cfg(RED)]\npub mod paint;\n"),
        ("rust/red/api/paint.rs", "//! Paint.\n"),
        ("kernel-glue/red/mm/Makefile", "obj-y += more.o\n"),
        (
            "kernel-glue/red/include/linux/red.h",
            "#include \"red_types.h\"\n",
        ),
        ("kernel-glue/red/include/linux/red_types.h", "int red;\n"),
        (
            "kernel-glue/red/patches/0003-by-hand.patch",
            &one_line_patch("more red", "mm/more.c", "plain", "more"),
        ),
        (
            "kernel-glue/compose/patches/0001-join.patch",
            &one_line_patch("join", "mm/slab.h", "plain", "#include <linux/red.h>"),
        ),
    ] {
        sandbox.write(&format!("checkout/{name}"), text);
    }
    for name in ["mm/more.c", "mm/slab.h", "mm/other.c"] {
        sandbox.write(&format!("linux/{name}"), "plain\n");
    }
    sandbox
}

fn names_in(sandbox: &Sandbox, folder: &str) -> String {
    let found = files::list(&sandbox.path(folder)).unwrap();
    Vec::from_iter(found.iter().map(|it| files::stem(it))).join(" ")
}

fn read(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.path(name)).unwrap()
}

/// Runs a script in the sandbox, as a user with a git of their own.
#[track_caller]
fn shell(sandbox: &Sandbox, script: &str) {
    let mut sh = Command::new("sh");
    sh.args(["-ec", script])
        .current_dir(sandbox.path(""))
        .env_clear();
    sh.env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        sh.env(format!("GIT_{role}_NAME"), "Zoë")
            .env(format!("GIT_{role}_EMAIL"), "z@example.org");
    }
    process::stdout(&mut sh).unwrap();
}

/// With the series applied in the repository `tree`, where the tag `N` is its Nth commit.
fn exported() -> Sandbox {
    let sandbox = sandbox();
    succeeded(sandbox.start("dist series"));
    shell(
        &sandbox,
        "cp -r linux tree; cd tree; git init -q; git add .; git commit -qm Linux; n=0; git tag 0
        for patch in ../dist/series/*; do git am -q $patch; git tag $((n += 1)); done",
    );
    sandbox
}

/// Makes the folder `rebased` from what `script` does to the series. It has `edit FILE TEXT
/// MESSAGE`, which commits, and `pick FIRST LAST`.
#[track_caller]
fn rebase(sandbox: &Sandbox, script: &str) {
    let start = r#"edit() { mkdir -p $(dirname $1); echo "$2" >$1; git add -A; git commit -qm "$3"; }
        pick() { git cherry-pick $1^..$2; }
        rm -rf rebased; cd tree; git checkout -q 11"#;
    shell(
        sandbox,
        &format!("{start}\n{script}\ngit format-patch -qo ../rebased --cover-letter 0"),
    );
}

fn import(sandbox: &Sandbox, options: &str) -> String {
    String::from_utf8(succeeded(sandbox.start(&format!("{IMPORT}{options}"))).stdout).unwrap()
}

fn checkout(sandbox: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = files::walk(&sandbox.path("checkout")).unwrap().into_iter();
    paths
        .map(|path| (path.clone(), files::read(&path).unwrap()))
        .collect()
}

#[track_caller]
fn refuses_import(sandbox: &Sandbox, phrases: &[&str]) {
    let before = checkout(sandbox);
    sandbox.refuses(IMPORT, phrases);
    assert!(checkout(sandbox) == before, "the checkout has changed");
}

#[test]
fn each_option_comes_last_and_no_commit_names_a_later_file() {
    let sandbox = sandbox();
    succeeded(sandbox.start("dist series --check linux"));
    assert_eq!(
        names_in(&sandbox, "dist/series"),
        "0001-add-core 0002-a 0003-offer-core 0004-add-compose 0005-join 0006-hook-blue \
         0007-offer-blue 0008-add-red 0009-hook-red 0010-more-red 0011-offer-red"
    );
    let patch = |name| read(&sandbox, &format!("dist/series/{name}.patch"));
    for later in ["red/", "RED", "paint", "config IRONHEAP"] {
        assert!(!patch("0001-add-core").contains(later), "{later}");
    }
    for (name, line) in [
        ("0002-a", "+patched"),
        ("0004-add-compose", "+int red;"),
        ("0008-add-red", "+obj-y += red/"),
        ("0008-add-red", "+#[cfg(RED)]\n+pub mod paint;"),
        ("0009-hook-red", "Ironheap-Part: red"),
        ("0011-offer-red", "+source \"mm/ironheap/red/Kconfig\""),
    ] {
        assert!(
            patch(name).contains(&format!("\n{line}\n")),
            "{name}: {line}"
        );
    }
}

#[test]
fn a_source_that_it_does_not_fit_is_named() {
    let sandbox = sandbox();
    shell(
        &sandbox,
        "cp -r linux newer; echo 'moved on' >newer/mm/slub.c",
    );
    let phrases = ["does not apply to newer", "0002-a.patch", "mm/slub.c"];
    sandbox.refuses("dist series --check newer", &phrases);
}

#[test]
fn a_part_without_messages_is_refused() {
    let sandbox = sandbox();
    sandbox.write(CORE, "[[files]]\nmessage = 'a'");
    sandbox.refuses("dist series", &["core/series.toml has no [option]"]);
    sandbox.remove(CORE);
    sandbox.refuses("dist series", &["core/series.toml has no [[files]]"]);
}

#[test]
fn it_replaces_an_earlier_series_and_nothing_else() {
    let sandbox = sandbox();
    succeeded(sandbox.start("dist series"));
    sandbox.write("dist/series/mine.patch", "mine");
    sandbox.write(CORE, &description("base"));
    succeeded(sandbox.start("dist series"));
    let names = names_in(&sandbox, "dist/series");
    assert!(
        names.starts_with("0001-add-base 0002-a 0003-offer-base 0004") && names.ends_with(" mine")
    );
}

#[test]
fn an_unchanged_series_changes_nothing_even_with_crlf_and_a_cover_letter() {
    let sandbox = exported();
    succeeded(sandbox.start("lint series"));
    rebase(&sandbox, "");
    let before = checkout(&sandbox);
    assert_eq!(import(&sandbox, ""), "");
    shell(
        &sandbox,
        r"sed -i 's/$/\r/' rebased/*; echo notes >rebased/README",
    );
    assert_eq!(import(&sandbox, ""), "");
    assert!(checkout(&sandbox) == before);
}

#[test]
fn patches_may_be_added_dropped_and_moved_to_another_part() {
    let sandbox = exported();
    rebase(
        &sandbox,
        "git checkout -q 6; edit mm/other.c blue 'mm: paint it blue'; pick 7 8; pick 10 10
        git commit -q --amend -m 'more red' -m 'Ironheap-Part: compose'; pick 11 11",
    );
    let expected = "add kernel-glue/blue/patches/0002-mm-paint-it-blue.patch\n\
        add kernel-glue/compose/patches/0002-more-red.patch\n\
        remove kernel-glue/red/patches/0001-hook.patch\n\
        remove kernel-glue/red/patches/0003-by-hand.patch\n";
    assert_eq!(import(&sandbox, " --dry-run"), expected);
    assert_eq!(import(&sandbox, ""), expected);
    assert_eq!(
        sandbox.image("blue"),
        "blue\nours\nmore\nblue\nplain\npatched\n"
    );
    let added = read(
        &sandbox,
        "checkout/kernel-glue/blue/patches/0002-mm-paint-it-blue.patch",
    );
    assert!(
        added.starts_with("From: Zoë <z@example.org>\nSubject: [PATCH] mm: paint it blue\n\n---\n")
    );
    assert_eq!(import(&sandbox, ""), "");
    succeeded(sandbox.start("lint series"));
}

#[test]
fn patches_are_numbered_afresh_only_if_their_order_needs_it() {
    let sandbox = exported();
    let names = || names_in(&sandbox, "checkout/kernel-glue/red/patches");
    rebase(
        &sandbox,
        "git checkout -q 9; edit mm/other.c red new; pick 10 11",
    );
    import(&sandbox, "");
    assert_eq!(names(), "0001-hook 0002-new 0003-by-hand");
    rebase(
        &sandbox,
        "git checkout -q 8; pick 10 10; pick 9 9; pick 11 11",
    );
    import(&sandbox, "");
    assert_eq!(names(), "0001-by-hand 0002-hook");
}

#[test]
fn a_reworded_message_goes_to_its_patch_or_description() {
    let sandbox = exported();
    rebase(
        &sandbox,
        r#"git checkout -q 8; git commit -q --amend -m 'add crimson' -m 'A \ and """.' -m 'Ironheap-Part: red'
        pick 9 9; git commit -q --amend -m 'hook red' -m 'Why.'
        pick 10 10; git commit -q --amend -m 'mm: a subject that is so long that git has to fold it in the header'
        pick 11 11"#,
    );
    import(&sandbox, "");
    let red = |name| read(&sandbox, &format!("checkout/kernel-glue/red/{name}"));
    assert!(red("patches/0001-hook.patch").starts_with("Subject: [PATCH] hook red\n\nWhy.\n--- a/"));
    let long =
        "patches/0002-mm-a-subject-that-is-so-long-that-git-has-to-fold-it-in-the-header.patch";
    assert!(red(long).contains("fold it in the header\n"));
    assert!(red("series.toml").ends_with("\"\"\" # Stays.\n[option]\nmessage = 'offer red'\n"));
    succeeded(sandbox.start("dist series"));
    assert!(read(&sandbox, "dist/series/0008-add-crimson.patch").contains("\nA \\ and \"\"\".\n"));
}

#[test]
fn a_series_for_a_newer_linux_needs_that_source_and_then_fits_it() {
    let sandbox = exported();
    rebase(
        &sandbox,
        "git checkout -q 0; edit mm/red.c newer Newer; git tag -f 0; cp -r . ../newer
        pick 1 8; edit mm/red.c red 'hook red'; pick 10 11",
    );
    refuses_import(
        &sandbox,
        &["0009-hook-red.patch", "mm/red.c", "--kernel-src"],
    );
    assert_eq!(
        import(&sandbox, " --kernel-src newer"),
        "change kernel-glue/red/patches/0001-hook.patch\n"
    );
    assert!(sandbox.image("red --kernel-src newer").contains("red\n"));
}

#[test]
fn edits_to_our_own_files_go_back_to_their_places() {
    let sandbox = exported();
    rebase(
        &sandbox,
        "git rm -q mm/ironheap/api/paint.rs; edit mm/ironheap/ours.c edited 'fix ours'
        edit mm/ironheap/red/new.c new 'add a file'
        echo other >mm/other.c; edit include/linux/blue.h new 'both\n\nIronheap-Part: blue'",
    );
    assert_eq!(
        import(&sandbox, ""),
        "change glue/ours.c\nadd kernel-glue/blue/include/linux/blue.h\n\
         add kernel-glue/blue/patches/0002-both.patch\nadd kernel-glue/red/mm/new.c\n\
         remove rust/red/api/paint.rs\n"
    );
    assert_eq!(read(&sandbox, OUR_FILE), "edited\n");
    assert!(!read(
        &sandbox,
        "checkout/kernel-glue/blue/patches/0002-both.patch"
    )
    .contains("blue.h"));
}

#[test]
fn a_series_that_cannot_be_stored_is_refused() {
    let sandbox = exported();
    for (script, phrase) in [
        (
            "edit mm/other.c x new",
            "0013-new.patch does not say where it belongs",
        ),
        (
            "edit include/linux/x.h x new",
            "0013-new.patch does not say where it belongs",
        ),
        (
            "edit mm/other.c x 'new\n\nIronheap-Part: green'",
            "must name one of core, compose, blue, red",
        ),
        (
            "edit mm/blue.c x 'new\n\nIronheap-Part: red'",
            "patches of core, compose, red",
        ),
        ("edit mm/ironheap/.hidden x new", "no hidden file"),
        (
            "ln -s ours.c mm/ironheap/link.c; edit mm/ironheap/a.c x new",
            "symbolic link",
        ),
        ("git checkout -q 7", "no patch adds mm/ironheap/red/Kconfig"),
    ] {
        rebase(
            &sandbox,
            &format!("edit mm/ironheap/ours.c edited first\n{script}"),
        );
        refuses_import(&sandbox, &[phrase]);
    }
}

#[test]
fn a_damaged_folder_is_refused() {
    let sandbox = exported();
    for (damage, phrase) in [
        ("rm 0009*", "a file is missing or left over"),
        ("cp 0009* 0009-old.patch", "a file is missing or left over"),
        ("sed -i '/^+red/,$d' 0009*", "0009-hook-red.patch fails"),
        ("cat 0010* >>0009-hook-red.patch", "holds several patches"),
        ("echo text >notes.patch", "notes.patch changes no file"),
        ("sed -i s,mm/red.c,../red.c,g 0009*", "outside the tree"),
        ("rm *", "rebased has no patches"),
        ("rm -r ../rebased", "rebased is not a folder"),
    ] {
        rebase(&sandbox, "edit mm/ironheap/ours.c edited first");
        shell(&sandbox, &format!("cd rebased; {damage}"));
        refuses_import(&sandbox, &[phrase]);
    }
    sandbox.refuses("dist --import rebased", &["for the series alone"]);
}

#[test]
fn it_overwrites_nothing_that_git_does_not_have() {
    let sandbox = exported();
    rebase(&sandbox, "");
    shell(&sandbox, "cd checkout; git init -q; git add .; git commit -qm a; echo a >glue/ours.c; echo b >glue/b.c");
    refuses_import(&sandbox, &["not committed", "glue/ours.c", "glue/b.c"]);
    shell(&sandbox, "cd checkout; git add .; git commit -qm b");
    assert_eq!(
        import(&sandbox, ""),
        "remove glue/b.c\nchange glue/ours.c\n"
    );
}
