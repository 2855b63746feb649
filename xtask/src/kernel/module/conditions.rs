// SPDX-License-Identifier: GPL-2.0
//! The Kconfig options that decide whether Kbuild compiles a file, or a line of it.
//!
//! It reads the usual idioms of Makefiles and of the preprocessor, and passes over any other.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::files;

static OPTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bCONFIG_\w+").unwrap());

/// Options of which one must be on.
pub type Condition = Vec<String>;

/// One entry for each way in which Kbuild can get to `file`, which is below `top`.
pub fn of_file(top: &Path, file: &Path) -> Vec<Vec<Condition>> {
    let mut ways = vec![Vec::new()];
    let object = file.with_extension("o");
    for folder in object.ancestors().skip(1) {
        let makefile = Makefile::in_folder(&top.join(folder));
        let below = object.strip_prefix(folder).unwrap_or(&object);
        // A Makefile names the object itself, or some folder above it.
        let folders = below.ancestors().skip(1);
        let mut targets = [below.display().to_string()]
            .into_iter()
            .chain(folders.map(|folder| format!("{}/", folder.display())));
        let found = targets.find_map(|target| {
            Some(makefile.ways_to(&target, 0)).filter(|found| !found.is_empty())
        });
        if let Some(outer) = found {
            ways = combine(&outer, &ways);
        }
    }
    ways
}

/// Those of the `#if` blocks around the line with that number.
pub fn of_line(text: &str, number: usize) -> Vec<Condition> {
    let mut blocks = Blocks::default();
    for line in text.lines().take(number) {
        if let Some(directive) = line.trim_start().strip_prefix('#') {
            blocks.read(directive);
        }
    }
    blocks.0.concat()
}

/// The variables in the `obj-$(…)` lines of the Makefile in `folder`.
pub fn switches_in(folder: &Path) -> Vec<String> {
    let lists = Makefile::in_folder(folder).0.into_iter();
    let mut names: Vec<_> = lists
        .filter_map(|list| Some(list.name.strip_prefix("obj-$")?.to_owned()))
        .map(|name| name.trim_matches(['(', ')', '{', '}']).to_owned())
        .collect();
    names.sort();
    names.dedup();
    names
}

fn combine(outer: &[Vec<Condition>], inner: &[Vec<Condition>]) -> Vec<Vec<Condition>> {
    let pairs = (outer.iter()).flat_map(|outer| inner.iter().map(move |inner| [&outer[..], inner]));
    pairs.map(|pair| pair.concat()).collect()
}

fn conditions_in(text: &str) -> Vec<Condition> {
    let names = OPTION.find_iter(text).map(|name| name.as_str().to_owned());
    match text.contains("||") {
        true => Vec::from_iter(Some(names.collect()).filter(|any: &Condition| !any.is_empty())),
        false => names.map(|name| vec![name]).collect(),
    }
}

/// The conditional blocks that are open, in C or in a Makefile.
#[derive(Default)]
struct Blocks(Vec<Vec<Condition>>);

impl Blocks {
    fn read(&mut self, line: &str) {
        let line = line.trim();
        let asks_for_on = |keyword| match keyword {
            "if" | "ifdef" => !line.contains('!'),
            "ifeq" => line.ends_with("y)") || line.ends_with("m)"),
            "ifneq" => line.ends_with(",)"),
            _ => false,
        };
        match line.split(|c: char| !c.is_alphabetic()).next() {
            Some(keyword @ ("if" | "ifdef" | "ifndef" | "ifeq" | "ifneq")) => {
                let test = if asks_for_on(keyword) { line } else { "" };
                self.0.push(conditions_in(test));
            }
            Some("else" | "elif") => self.0.last_mut().into_iter().for_each(Vec::clear),
            Some("endif") => drop(self.0.pop()),
            _ => {}
        }
    }
}

/// An assignment such as `obj-$(CONFIG_A) += a.o b/`.
struct List {
    name: String,
    members: Vec<String>,
    conditions: Vec<Condition>,
}

struct Makefile(Vec<List>);

impl Makefile {
    /// How far an object may be nested in others. It ends the loop of `a-y := a.o`.
    const MAX_DEPTH: usize = 3;

    fn in_folder(folder: &Path) -> Self {
        let mut texts =
            (["Kbuild", "Makefile"].iter()).map(|it| files::read_text(&folder.join(it)));
        let text = texts.find_map(Result::ok).unwrap_or_default();
        let (mut blocks, mut lists) = (Blocks::default(), Vec::new());
        for line in text.replace("\\\n", " ").lines() {
            let line = line.split('#').next().unwrap_or_default();
            blocks.read(line);
            if let Some((name, members)) = line.split_once('=') {
                let name = name.trim_end_matches(['+', ':']).trim();
                lists.push(List {
                    name: name.to_owned(),
                    members: members.split_whitespace().map(Into::into).collect(),
                    conditions: [blocks.0.concat(), conditions_in(name)].concat(),
                });
            }
        }
        Self(lists)
    }

    fn ways_to(&self, target: &str, depth: usize) -> Vec<Vec<Condition>> {
        let mut ways = Vec::new();
        for list in (self.0.iter()).filter(|it| it.members.iter().any(|it| it == target)) {
            let own = [list.conditions.clone()];
            let whole = (list.name.split_once("-$")).or(list.name.rsplit_once('-'));
            match whole {
                Some(("obj" | "lib" | "core" | "drivers" | "libs", _)) => ways.extend(own),
                Some((whole, _)) if depth < Self::MAX_DEPTH => {
                    let outer = self.ways_to(&format!("{whole}.o"), depth + 1);
                    ways.extend(combine(&outer, &own));
                }
                _ => {}
            }
        }
        ways
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show(conditions: &[Condition]) -> String {
        let each: Vec<_> = conditions.iter().map(|any| any.join("|")).collect();
        each.join(" ").replace("CONFIG_", "")
    }

    #[test]
    fn a_file_is_traced_through_composite_objects_and_folders() {
        let top = tempfile::tempdir().unwrap();
        let media = "video-objs := dev.o \\\n\tioctl.o # not.o\nvideo-$(CONFIG_COMPAT) += compat.o
            obj-$(CONFIG_VIDEO) += video.o
            ifeq ($(CONFIG_I2C),y)\nobj-y += sub/i2c.o\nelse\nobj-y += plain.o\nendif
            obj-$(CONFIG_A) += shared.o\nobj-$(CONFIG_B) += shared.o\nloop-y := loop.o";
        files::write(&top.path().join("media/Makefile"), media).unwrap();
        files::write(&top.path().join("Kbuild"), "obj-$(CONFIG_MEDIA) += media/").unwrap();
        for (file, expected) in [
            ("ioctl.c", "MEDIA VIDEO"),
            ("compat.c", "MEDIA VIDEO COMPAT"),
            ("sub/i2c.c", "MEDIA I2C"),
            ("plain.c", "MEDIA"),
            ("shared.c", "MEDIA A, MEDIA B"),
            ("not.c", "MEDIA"),
            ("loop.c", "MEDIA"),
        ] {
            let ways = of_file(top.path(), &Path::new("media").join(file));
            let ways: Vec<_> = ways.iter().map(|way| show(way)).collect();
            assert_eq!(ways.join(", "), expected, "{file}");
        }
    }

    #[test]
    fn a_line_needs_the_options_that_its_blocks_ask_for() {
        let text = "#ifdef CONFIG_A\n#if IS_ENABLED(CONFIG_B) || defined(CONFIG_C)\n3\n#else\n5\n\
                    #endif\n# ifndef CONFIG_D\n8\n#endif\n#endif\n#if !defined(CONFIG_E)\n12";
        for (number, expected) in [(3, "A B|C"), (5, "A"), (8, "A"), (12, "")] {
            assert_eq!(show(&of_line(text, number)), expected, "{number}");
        }
    }
}
