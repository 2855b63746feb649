// SPDX-License-Identifier: GPL-2.0
//! What `run --module` builds. The stand-in for QEMU then fails, so these look into the cache.

use std::fs;

use xtask::files;

use crate::sandbox::{one_line_patch, Sandbox, BASE_CONFIG};

const HEAD: &str = "PACKAGE_NAME=toy\nPACKAGE_VERSION=1.0\n";
const COMPILER: &str = "ccache clang -gline-tables-only -fdebug-compilation-dir=.";

/// With the module `toy` in the folder `src`.
fn with_toy() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("src/Kbuild", "obj-m := toy.o\n");
    sandbox.write("src/toy.c", "toy\n");
    sandbox
}

fn write_conf(sandbox: &Sandbox, lines: &str) {
    sandbox.write("src/dkms.conf", &format!("{HEAD}{lines}\n"));
}

/// Each module that this run adds to the cache, as `NAME: CONTENT`.
#[track_caller]
fn build(sandbox: &Sandbox, options: &str) -> Vec<String> {
    let cached = || {
        let mut found = files::walk(&sandbox.path("cache/images")).unwrap();
        found.retain(|file| files::has_extension(file, &["ko"]));
        found
    };
    let before = cached();
    sandbox.refuses(&format!("run {options}"), &["QEMU failed"]);
    let new = cached().into_iter().filter(|file| !before.contains(file));
    new.map(|file| {
        let content = files::read_text(&file).unwrap().replace(COMPILER, "cc");
        let words: Vec<_> = content.split_whitespace().collect();
        format!("{}: {}", files::stem(&file), words.join(" "))
    })
    .collect()
}

#[test]
fn a_build_is_cached_by_content_and_variables() {
    let sandbox = with_toy();
    let with_flag = "--module src --make-var KCFLAGS=-DA";
    assert_eq!(build(&sandbox, "--module src"), ["toy: toy cc"]);
    assert_eq!(build(&sandbox, with_flag), ["toy: toy cc -DA"]);
    sandbox.take_compiled();
    for options in ["--module src", with_flag] {
        assert!(build(&sandbox, options).is_empty());
    }
    assert_eq!(sandbox.take_compiled(), "");
    sandbox.write("src/toy.c", "edited\n");
    assert_eq!(build(&sandbox, with_flag), ["toy: edited cc -DA"]);
    assert_eq!(files::list(&sandbox.path("src")).unwrap().len(), 2);
}

#[test]
fn a_root_brings_the_files_above_the_module() {
    let sandbox = Sandbox::new();
    sandbox.write("top/src/Kbuild", "obj-m := toy.o\nincludes := ../toy.h\n");
    sandbox.write("top/src/toy.c", "toy\n");
    sandbox.write("top/toy.h", "header\n");
    assert_eq!(
        build(&sandbox, "--module top/src --module-root top"),
        ["toy: toy header cc"]
    );
    sandbox.refuses(
        "run --module top/src --module-root host",
        &["top/src is not inside its --module-root"],
    );
}

#[test]
fn a_dkms_conf_decides_what_is_built_and_how() {
    let sandbox = with_toy();
    sandbox.write("src/sub/Kbuild", "obj-$(WANTED) := part.o unlisted.o\n");
    sandbox.write("src/sub/unlisted.c", "");
    sandbox.write("src/.settings", "hidden");
    let patch = one_line_patch("a", "toy.c", "toy", "patched");
    sandbox.write("src/patches/a.patch", &patch);
    let script = b"#!/bin/sh\necho \"$(cat .settings) $1\" >sub/part.c\n";
    files::write_with_mode(&sandbox.path("src/generate"), script, 0o755).unwrap();
    write_conf(
        &sandbox,
        r#"top=$dkms_tree/$module/$PACKAGE_VERSION/build
        MAKE=(false "make -C $kernel_source_dir M=$top KCFLAGS=-DOWN CC=gcc &&
            make -C $kernel_source_dir M=$top/sub WANTED=m" false)
        MAKE_MATCH=('' '^6\.12' '^5')
        PATCH=(a.patch absent.patch) PATCH_MATCH[1]='^5'
        PRE_BUILD="generate $kernelver"
        BUILT_MODULE_NAME=(toy part) BUILT_MODULE_LOCATION[1]=sub DEST_MODULE_NAME[1]=renamed"#,
    );
    let before = files::walk(&sandbox.path("src")).unwrap();
    assert_eq!(
        build(&sandbox, "--module src"),
        ["renamed: hidden 6.12.0 cc", "toy: patched cc -DOWN"]
    );
    assert_eq!(
        build(&sandbox, "--module src --make-var KCFLAGS+=-DA"),
        ["renamed: hidden 6.12.0 cc -DA", "toy: patched cc -DOWN -DA"]
    );
    assert_eq!(build(&sandbox, "--module src/Kbuild"), ["toy: toy cc"]);
    assert_eq!(files::walk(&sandbox.path("src")).unwrap(), before);
}

#[test]
fn a_package_that_looks_in_lib_modules_gets_our_kernel_and_cannot_build_it() {
    let sandbox = with_toy();
    let makefile = "all:\n\t$(MAKE) -C /lib/modules/5.10/build $(WHERE)=$(CURDIR) modules\n";
    sandbox.write("src/Makefile", makefile);
    write_conf(&sandbox, "MAKE=\"'make' WHERE=M\"");
    assert_eq!(build(&sandbox, "--module src"), ["toy: toy cc"]);
    write_conf(&sandbox, "MAKE='make WHERE=SUBDIRS'");
    sandbox.refuses("run --module src", &["would work on the kernel itself"]);
}

#[test]
fn a_dkms_conf_works_as_editors_save_it() {
    let sandbox = with_toy();
    let conf =
        b"\xef\xbb\xbfPACKAGE_NAME=toy\r\n# Andr\xe9\r\nPACKAGE_VERSION=\"#MODULE_VERSION#\"\r\n";
    files::write(&sandbox.path("src/dkms.conf"), conf).unwrap();
    assert_eq!(build(&sandbox, "--module src"), ["toy: toy cc"]);
}

#[test]
fn what_is_no_module_is_refused_before_a_kernel_is_built() {
    let sandbox = with_toy();
    sandbox.refuses("run --module absent", &["absent: No such file"]);
    sandbox.refuses("run --module host", &["host is not a module's folder"]);
    write_conf(&sandbox, "if then");
    sandbox.refuses("run --module src", &["src/dkms.conf: line 3: syntax error"]);
    fs::write(sandbox.path("src/dkms.conf"), b"\xff\xfeP\0A\0").unwrap();
    sandbox.refuses("run --module src", &["src/dkms.conf is UTF-16"]);
    assert_eq!(sandbox.take_compiled(), "");
}

#[test]
fn a_dkms_conf_that_cannot_be_followed_says_why() {
    let sandbox = with_toy();
    sandbox.write("src/Kbuild", "obj-m := toy.o\nobj-$(CONFIG_A) += a.o\n");
    for (lines, phrase) in [
        (
            "BUILD_EXCLUSIVE_CONFIG='CONFIG_A CONFIG_RUST !CONFIG_B !CONFIG_RUST'",
            "needs CONFIG_A, CONFIG_RUST off (",
        ),
        ("BUILD_EXCLUSIVE_KERNEL='NEEDS CONFIG_A'", "NEEDS CONFIG_A"),
        ("BUILD_EXCLUSIVE_ARCH=arm", "excludes x86_64"),
        ("BUILD_EXCLUSIVE_KERNEL_MIN=6.100", "6.100 and later"),
        ("BUILD_EXCLUSIVE_KERNEL_MAX=6.9", "6.9 and earlier"),
        ("PACKAGE_NAME=", "sets no PACKAGE_NAME"),
        ("PACKAGE_VERSION=..", "\"..\" for PACKAGE_VERSION"),
        ("exit", "ends the shell"),
        ("PATCH=absent", "patches/absent"),
        ("BUILT_MODULE_NAME=toy.ko", "leave the extension out"),
        ("BUILT_MODULE_NAME=b", "lists b.ko, which the build did not"),
        ("BUILT_MODULE_NAME=a", "its Makefile asks for CONFIG_A"),
    ] {
        write_conf(&sandbox, lines);
        sandbox.refuses("run --module src", &["cannot build", phrase]);
    }
}

#[test]
fn a_kbuild_file_that_needs_a_variable_is_told_which() {
    let sandbox = with_toy();
    sandbox.write("src/Kbuild", "obj-$(CONFIG_TOY) := toy.o\n");
    sandbox.refuses("run --module src", &["try --make-var CONFIG_TOY=m"]);
    assert_eq!(
        build(&sandbox, "--module src --make-var CONFIG_TOY=m"),
        ["toy: toy cc"]
    );
}

#[test]
fn an_undefined_symbol_is_traced_to_its_option() {
    let sandbox = with_toy();
    sandbox.write(BASE_CONFIG, "CONFIG_RUST=y\nCONFIG_MEDIA=m\n");
    sandbox.write("linux/drivers/Makefile", "obj-$(CONFIG_MEDIA) += media/\n");
    sandbox.write("linux/drivers/media/Makefile", "obj-$(CONFIG_TV) += tv.o\n");
    sandbox.write(
        "linux/drivers/media/tv.c",
        "EXPORT_SYMBOL(tune);\n#ifdef CONFIG_PM\nEXPORT_SYMBOL_GPL(tune_out);\n#endif\n",
    );
    sandbox.write(
        "src/toy.c",
        "ERROR: modpost: \"tune\" [toy.ko] undefined!\nERROR: modpost: \"typo\" [toy.ko] undefined!\n\
         toy.c:1:1: error: call to undeclared function 'tune_out'\n",
    );
    let said = [
        "\"typo\" [toy.ko] undefined!",
        "\n  CONFIG_TV, for tune\n",
        "\n  CONFIG_PM and CONFIG_TV, for tune_out\n",
    ];
    sandbox.refuses("run --module src", &said);
    write_conf(
        &sandbox,
        "MAKE=\"make -C $kernel_source_dir M=\\$PWD; true\"",
    );
    sandbox.refuses("run --module src", &said);
}

#[test]
fn an_error_names_the_original_file_and_a_flag_that_would_allow_it() {
    let sandbox = with_toy();
    sandbox.write(
        "src/toy.c",
        "error: old style [-Werror,-Wstrict-prototypes]\n",
    );
    let file = format!("\n{}:error: ", sandbox.path("src/toy.c").display());
    let said = [&*file, "'KCFLAGS+=-Wno-error=strict-prototypes'"];
    sandbox.refuses("run --module src", &said);
    write_conf(&sandbox, "");
    sandbox.refuses("run --module src", &said);
}
