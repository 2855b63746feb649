// SPDX-License-Identifier: GPL-2.0
//! Circles among files.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

/// For each file, those that it needs.
pub type Graph<'a> = BTreeMap<&'a Path, BTreeSet<&'a Path>>;

/// A line for the shortest circle through each file that lies on one.
pub fn describe(graph: &Graph, what: &str) -> Vec<String> {
    let circles: BTreeSet<_> = graph
        .keys()
        .filter_map(|file| shortest(graph, file))
        .collect();
    let lines = circles.iter().map(|circle| {
        let names = circle
            .iter()
            .chain(circle.first())
            .map(|it| it.to_string_lossy());
        format!("{what} circle: {}", Vec::from_iter(names).join(" -> "))
    });
    lines.collect()
}

/// It begins with the first of its files by name, so that one circle has one spelling.
fn shortest<'a>(graph: &Graph<'a>, start: &'a Path) -> Option<Vec<&'a Path>> {
    let (mut walks, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(mut walk) = walks.pop_front() {
        let last = *walk.last()?;
        for &next in graph
            .get(last)
            .into_iter()
            .flatten()
            .filter(|it| **it != last)
        {
            if next == start {
                let first = (0..walk.len()).min_by_key(|&index| walk[index])?;
                walk.rotate_left(first);
                return Some(walk);
            }
            if seen.insert(next) {
                walks.push_back([&walk[..], &[next]].concat());
            }
        }
    }
    None
}
