// SPDX-License-Identifier: GPL-2.0
//! Layers that contradict each other.

use super::layer::{Layer, Tree};

/// Why `earlier` and `later` cannot be combined, if they cannot. A layer that
/// `builds_on` the other may replace its Kconfig lines and boot arguments.
pub fn between(earlier: &Layer, later: &Layer, builds_on: bool) -> Option<String> {
    let either_way = |find: fn(&Layer, &Layer) -> Option<String>| {
        find(earlier, later).or_else(|| find(later, earlier))
    };
    either_way(|one, other| one.excludes.get(&other.name).cloned())
        .or_else(|| either_way(trees))
        .or_else(|| settings(earlier, later).filter(|_| !builds_on))
}

fn trees(one: &Layer, other: &Layer) -> Option<String> {
    (one.tree == Some(Tree::Pristine) && other.tree == Some(Tree::Patched)).then(|| {
        let (pristine, patched) = (&one.name, &other.name);
        format!("`{pristine}` needs unpatched Linux and `{patched}` needs our patches")
    })
}

fn settings(earlier: &Layer, later: &Layer) -> Option<String> {
    let boot_args = earlier.boot_args.iter().find_map(|one| {
        let other = (later.boot_args.iter()).find(|other| one.contradicts(other))?;
        Some((one.to_string(), other.to_string()))
    });
    let (one, other) = boot_args.or_else(|| earlier.requests.contradiction(&later.requests))?;
    Some(format!("the first has `{one}` and the second `{other}`"))
}
