// SPDX-License-Identifier: GPL-2.0
//! Each rule, on a small project with the layers `red` and `lists`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::findings;
use super::source::Source;

const LAYOUT: [(&str, &str); 11] = [
    ("rust/slab/src", "mm/ironheap/slab"),
    ("rust/linux/src", "mm/ironheap/linux"),
    ("rust/linux/api", "rust/kernel/ironheap"),
    ("rust/compose/src", "mm/ironheap/compose"),
    ("rust/red/src", "mm/ironheap/red/logic"),
    ("rust/red/linux", "mm/ironheap/red/linux"),
    ("rust/red/api", "rust/kernel/ironheap"),
    ("kernel-glue/core/mm", "mm/ironheap/core"),
    ("kernel-glue/red/mm", "mm/ironheap/red"),
    ("kernel-glue/lists/mm", "mm/ironheap/lists"),
    ("kernel-glue/lists/include", "include"),
];

const PROJECT: [(&str, &str); 5] = [
    ("rust/linux/api/mod.rs", "mod boxed; mod cache;"),
    (
        "rust/linux/src/lib.rs",
        "mod a; mod b; pub use a::A; pub use b::B;",
    ),
    (
        "kernel-glue/lists/include/linux/ilist.h",
        "#define SLAB_LISTS 1",
    ),
    ("kernel-glue/lists/mm/glue.h", "void lists_start(void);"),
    ("kernel-glue/core/mm/glue.h", "void ironheap_start(void);"),
];

/// The findings in the project with these files added.
fn check(files: &[(&str, &str)]) -> Vec<String> {
    let files: BTreeMap<_, _> = PROJECT.iter().chain(files).copied().collect();
    let sources = files.into_iter().map(|(path, text)| {
        let target = LAYOUT.iter().find_map(|(from, to)| {
            Some(PathBuf::from(to).join(Path::new(path).strip_prefix(from).ok()?))
        });
        Source::new(Path::new(path), target, text.into()).unwrap()
    });
    findings(&Vec::from_iter(sources), &["lists".into(), "red".into()]).unwrap()
}

#[track_caller]
fn finds(files: &[(&str, &str)], phrase: &str) {
    let found = check(files);
    assert!(
        found.len() == 1 && found[0].contains(phrase),
        "{files:?} gives {found:#?}"
    );
}

#[track_caller]
fn passes(files: &[(&str, &str)]) {
    assert_eq!(check(files), [""; 0], "{files:?}");
}

const A: &str = "rust/linux/src/a.rs";
const B: &str = "rust/linux/src/b.rs";

#[test]
fn an_import_circle_is_found_however_it_is_spelled() {
    for back in [
        "use crate::a::A;",
        "use super::{b, a::{self, A as C}};",
        "use crate::A;",
        "use crate::a::*;",
        "fn f(x: crate::a::A) {}",
        "export!( fn f() { super::a::g() } );",
        "mod inner { use super::super::a::A; }",
        "pub use crate::a::A; fn f(_: A) {}",
    ] {
        finds(
            &[(A, "use crate::b::B;"), (B, back)],
            &format!("circle: {A} -> {B} -> {A}"),
        );
    }
}

#[test]
fn so_is_one_through_a_parent_or_a_third_file() {
    let child = "rust/linux/src/a/child.rs";
    finds(
        &[
            (A, "mod child; fn f() { child::g() }"),
            (child, "use super::f;"),
        ],
        "import circle",
    );
    finds(
        &[
            (A, "use crate::B;"),
            (B, "use crate::a::child::C;"),
            (child, "use super::A;"),
        ],
        child,
    );
    let root = ("rust/tool/src/lib.rs", "mod a; struct Top(a::A);");
    finds(
        &[root, ("rust/tool/src/a.rs", "use crate::Top;")],
        "import circle",
    );
    let api = ("rust/linux/api/cache.rs", "use super::boxed::B;");
    finds(
        &[
            api,
            ("rust/red/api/boxed.rs", "use crate::ironheap::cache::C;"),
        ],
        "import circle",
    );
}

#[test]
fn what_is_no_import_makes_no_circle() {
    for back in [
        "/// [`crate::a::A`]\nconst S: &str = \"crate::a::A\"; // crate::a::A",
        "pub use crate::a::A;",
        "use other::a::A;",
        "pub(in crate::a) fn f() {}",
        "#[cfg(test)] mod tests { use crate::a::A; }",
    ] {
        passes(&[(A, "use crate::b::B;"), (B, back)]);
    }
    passes(&[
        (A, "mod child; fn f(child: u8) {}"),
        ("rust/linux/src/a/child.rs", "use super::f;"),
    ]);
    let root = (
        "rust/linux/src/lib.rs",
        "mod a; glue!(\"core\"); fn f(_: a::A) {}",
    );
    passes(&[root, (A, "use crate::glue;")]);
}

#[test]
fn an_include_circle_is_found() {
    let public = (
        "kernel-glue/lists/include/linux/ilist.h",
        "#include \"ilist_types.h\"",
    );
    let types = "kernel-glue/lists/include/linux/ilist_types.h";
    finds(
        &[public, (types, "# include <linux/ilist.h>")],
        "include circle",
    );
    passes(&[public, (types, "#include <linux/list.h>")]);
    let one = ("kernel-glue/core/mm/a.h", "#include \"../core/b.h\"");
    finds(
        &[one, ("kernel-glue/core/mm/b.h", "#include \"a.h\"")],
        "include circle",
    );
}

#[test]
fn neither_the_core_nor_another_layer_names_a_layer() {
    for part in ["core", "red"] {
        let rust = if part == "core" {
            "linux/api"
        } else {
            "red/linux"
        };
        for (file, text) in [
            ("mm/a.c", "\n#ifdef CONFIG_IRONHEAP_LISTS"),
            ("mm/a.c", "\n#include <linux/ilist.h>"),
            ("mm/a.c", "\n#include \"../lists/glue.h\""),
            ("mm/a.c", "/*\n */ __ilist_add(a);"),
            ("mm/a.c", "\nlists_start();"),
            ("mm/a.S", "\nmov $SLAB_LISTS, %eax"),
            ("mm/Kconfig", "config A\n\tdepends on !IRONHEAP_LISTS"),
            ("mm/Kconfig", "\nsource \"mm/ironheap/lists/Kconfig\""),
            (
                "mm/Makefile",
                "\nobj-$(CONFIG_IRONHEAP_LISTS_KUNIT_TEST) += a.o",
            ),
            ("patches/0001-a.patch", " a();\n+\tilist_add(a);"),
            ("a.rs", "\n#[cfg(CONFIG_IRONHEAP_LISTS)] fn f() {}"),
            ("a.rs", "\nuse ironheap_lists_linux::A;"),
            ("a.rs", "export!(fn f() {\nbindings::ilist_add() });"),
        ] {
            let path = match file {
                "a.rs" => format!("rust/{rust}/{file}"),
                _ => format!("kernel-glue/{part}/{file}"),
            };
            finds(
                &[(&path, text)],
                &format!("{path}:2: {part} names the layer lists"),
            );
        }
    }
}

#[test]
fn prose_plain_words_and_compose_may() {
    passes(&[
        (
            "kernel-glue/core/mm/a.c",
            "/* ilist_add() */ f(\"ilist_add\", '\"', lists, lists_of); // ilist",
        ),
        (
            "kernel-glue/core/mm/Kconfig",
            "config A\n\thelp\n\t  See IRONHEAP_LISTS.",
        ),
        ("kernel-glue/core/mm/Makefile", "# ilist_add"),
        (
            "kernel-glue/core/patches/0001-a.patch",
            "For ilist_add().\n ilist_add();\n+ * ilist_add",
        ),
        (
            "kernel-glue/lists/mm/a.c",
            "#include <linux/ilist.h>\nlists_start();",
        ),
        (A, "/// `ilist_add`\nfn free_lists(lists: u8) {}"),
        (
            "rust/compose/src/lib.rs",
            "use {ironheap_lists, ironheap_red};",
        ),
    ]);
}

#[test]
fn only_export_crosses_to_c() {
    for (text, phrase) in [
        ("#[no_mangle] extern \"C\" fn f() {}", "exported by hand"),
        (
            "mod m { #[unsafe(export_name = \"f\")] fn f() {} }",
            "exported by hand",
        ),
        (
            "macro_rules! mine { () => { #[no_mangle] fn f() {} } }",
            "exported by hand",
        ),
        ("fn f() { extern \"C\" { fn g(); } }", "`extern` block"),
        ("extern { fn g(); }", "`extern` block"),
    ] {
        finds(&[(A, text)], phrase);
        passes(&[("rust/tool/src/lib.rs", text)]);
    }
    passes(&[(
        A,
        "macro_rules! export { () => { #[no_mangle] fn f() {} } } extern \"C\" fn callback() {}",
    )]);
}

#[test]
fn a_logic_crate_confines_unsafe_code_to_raw() {
    for folder in ["rust/slab/src", "rust/red/src"] {
        let (root, other) = (&*format!("{folder}/lib.rs"), &*format!("{folder}/a.rs"));
        passes(&[(root, "#![forbid(unsafe_code)]")]);
        passes(&[(
            root,
            "#![deny(unsafe_code)] #[allow(unsafe_code)] #[doc(hidden)] pub(crate) mod raw;",
        )]);
        for text in [
            "// #![forbid(unsafe_code)]",
            "#[deny(unsafe_code)] mod a;",
            "mod a { #![deny(unsafe_code)] }",
        ] {
            finds(&[(root, text)], "needs `#![forbid");
        }
        for text in [
            "#[allow(unsafe_code)] mod cooked; mod raw;",
            "#![cfg_attr(test, allow(unsafe_code))] mod raw;",
            "mod a { #[expect(unsafe_code)] mod raw; }",
        ] {
            finds(
                &[(root, &format!("#![deny(unsafe_code)] {text}"))],
                "only on `mod raw;`",
            );
        }
        finds(
            &[(other, "#[allow(dead_code, unsafe_code)] mod raw;")],
            "only on `mod raw;`",
        );
    }
}
