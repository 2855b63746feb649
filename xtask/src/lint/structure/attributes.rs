// SPDX-License-Identifier: GPL-2.0
//! Where kernel Rust may cross to C, and where a logic crate may have unsafe code.

use std::path::Path;

use proc_macro2::Delimiter;

use super::source::{words_in, Kind, Source, Token};

/// The logic crates that are no layer's.
const CORE_LOGIC: [&str; 2] = ["rust/base/src", "rust/slab/src"];

/// Only `export!` and bindgen check a function against its declaration in C.
pub fn unchecked_crossings(sources: &[Source]) -> Vec<String> {
    let mut findings = Vec::new();
    for source in sources.iter().filter(|it| it.target.is_some()) {
        each_suffix(&source.tokens, &mut |tokens| {
            let text = match tokens {
                [keyword, _, name, ..] if keyword.is("macro_rules") && name.is("export") => return 4,
                [keyword, rest @ ..] if keyword.is("extern") && begins_with_block(rest) => {
                    "an `extern` block; declare the function in glue.h, and call it through `glue`"
                }
                _ if has_any(&attribute_at(tokens), &["no_mangle", "export_name"]) => {
                    "a symbol exported by hand; declare it in glue.h, and define it inside `export!`"
                }
                _ => return 0,
            };
            findings.push(source.finding(tokens[0].line, text));
            0
        });
    }
    findings
}

pub fn unconfined_unsafe(sources: &[Source]) -> Vec<String> {
    let mut findings = Vec::new();
    for source in sources {
        let in_layer = source
            .target
            .as_deref()
            .and_then(|it| below(it, |it| it.ends_with("logic")));
        let in_core = below(&source.path, |it| CORE_LOGIC.map(Path::new).contains(&it));
        let Some(path) = in_layer.or(in_core) else {
            continue;
        };
        let (is_root, mut is_denied) = (path == Path::new("lib.rs"), false);
        each_suffix(&source.tokens, &mut |tokens| {
            let words = attribute_at(tokens);
            if !words.contains(&"unsafe_code") {
                return 0;
            }
            let is_at_top = is_root && source.tokens.as_ptr_range().contains(&tokens.as_ptr());
            let is_inner = tokens[1].is_mark('!');
            is_denied |= is_at_top && is_inner && has_any(&words[..1], &["forbid", "deny"]);
            let is_on_raw = is_at_top && !is_inner && declares_raw(tokens);
            if has_any(&words, &["allow", "expect", "warn"]) && !is_on_raw {
                let text = "a logic crate allows unsafe code only on `mod raw;` in its lib.rs";
                findings.push(source.finding(tokens[0].line, text));
            }
            0
        });
        if is_root && !is_denied {
            let text = "a logic crate needs `#![forbid(unsafe_code)]`, or `#![deny(unsafe_code)]` if it has a `mod raw`";
            findings.push(source.finding(1, text));
        }
    }
    findings
}

/// The part of `path` below a folder that `is_top`.
fn below(path: &Path, is_top: impl Fn(&Path) -> bool) -> Option<&Path> {
    path.strip_prefix(path.ancestors().find(|it| is_top(it))?)
        .ok()
}

/// Calls `visit` with what follows each token, from that token on and at any depth. It returns how
/// many tokens to pass over unseen.
fn each_suffix<'a>(mut tokens: &'a [Token], visit: &mut impl FnMut(&'a [Token]) -> usize) {
    while let Some(first) = tokens.first() {
        let skipped = visit(tokens);
        if skipped == 0 {
            each_suffix(first.inside(), visit);
        }
        tokens = tokens.get(skipped.max(1)..).unwrap_or_default();
    }
}

/// The words of the attribute that `tokens` begin with, if they do.
fn attribute_at(tokens: &[Token]) -> Vec<&str> {
    let group = match tokens {
        [hash, bang, group, ..] if hash.is_mark('#') && bang.is_mark('!') => group,
        [hash, group, ..] if hash.is_mark('#') => group,
        _ => return Vec::new(),
    };
    words_in(group.inside())
        .into_iter()
        .map(|(_, word)| word)
        .collect()
}

/// After the name of an ABI, if there is one.
fn begins_with_block(tokens: &[Token]) -> bool {
    let first = tokens.iter().find(|it| !matches!(it.kind, Kind::Literal));
    first.is_some_and(|it| it.is_group(Delimiter::Brace))
}

/// Whether the first item of `tokens` is `mod raw;`.
fn declares_raw(tokens: &[Token]) -> bool {
    let item = tokens.iter().take_while(|it| !it.is_mark(';'));
    item.filter_map(Token::word)
        .filter(|it| *it != "pub")
        .eq(["mod", "raw"])
}

fn has_any(words: &[&str], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(word))
}
