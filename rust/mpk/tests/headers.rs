// SPDX-License-Identifier: MIT OR Apache-2.0

//! The C headers are generated from the sources. `UPDATE_HEADERS=1` rewrites them.

use cbindgen::{Builder, Config, DocumentationStyle, Language};
use std::path::Path;

fn check(source: &str, header: &str, guard: &str, includes: &[&str]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = Config {
        language: Language::C,
        header: Some(format!(
            "/* SPDX-License-Identifier: MIT OR Apache-2.0 */\n\
             /*\n * Generated from {source}. Unless it says otherwise, a call that fails\n \
             * returns -1 and sets errno.\n */"
        )),
        include_guard: Some(guard.into()),
        no_includes: true,
        sys_includes: includes.iter().map(|&name| name.into()).collect(),
        cpp_compat: true,
        usize_is_size_t: true,
        documentation_style: DocumentationStyle::C,
        ..Config::default()
    };
    let builder = Builder::new().with_config(config);
    let mut text = Vec::new();
    (builder.with_src(folder.join(source)).generate().unwrap()).write(&mut text);
    let text = in_kernel_style(&String::from_utf8(text).unwrap());

    let header = folder.join("include").join(header);
    if std::env::var_os("UPDATE_HEADERS").is_some() {
        std::fs::write(&header, &text).unwrap();
    }
    assert!(
        std::fs::read_to_string(&header).is_ok_and(|stored| stored == text),
        "{} is out of date; run UPDATE_HEADERS=1 cargo test -p ironheap-mpk --test headers",
        header.display()
    );
}

/// cbindgen starts a comment's lines with a bare space.
fn in_kernel_style(text: &str) -> String {
    let lines = text.lines().map(|line| match line.strip_prefix(' ') {
        Some(rest) if !rest.starts_with('*') => format!(" * {rest}\n"),
        _ => format!("{line}\n"),
    });
    lines.collect()
}

#[test]
fn mpk_h_is_current() {
    let includes = ["stddef.h", "sys/mman.h", "sys/types.h"];
    check("src/c/api.rs", "mpk.h", "MPK_H", &includes);
}

#[test]
fn mpt_h_is_current() {
    let includes = ["stdbool.h", "stddef.h", "sys/mman.h"];
    check("src/c/mpt.rs", "mpt/mpt.h", "MPT_MPT_H", &includes);
}
