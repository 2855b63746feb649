// SPDX-License-Identifier: GPL-2.0
//! Why a module did not build, where a setting would mend that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{anyhow, Error};
use regex_lite::Regex;

use super::conditions::{self, Condition};
use super::messages;
use crate::files;
use crate::kernel::kconfig::{self, Values};

/// From modpost, or from the compiler if the header hides the declaration too.
static ABSENT_SYMBOL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"ERROR: modpost: "(\w+)" .* undefined!|error: call to undeclared function '(\w+)'"#,
    )
    .unwrap()
});

/// Where a tree has code that an x86 kernel can export.
const CODE: &str = "arch/x86 block certs crypto drivers fs init io_uring ipc kernel lib mm net \
                    rust security sound virt";

pub struct Diagnosis<'a> {
    tree: &'a Path,
    config: Values<'a>,
}

impl<'a> Diagnosis<'a> {
    pub fn new(tree: &'a Path, config: &'a str) -> Self {
        let config = kconfig::values(config);
        Self { tree, config }
    }

    /// `error`, and what to do about the errors in `output`, where that can be told.
    pub fn of_failure(&self, error: Error, output: &str) -> Error {
        let is_cause = |line: &&str| messages::is_error(line) && !line.starts_with("make");
        let errors = Vec::from_iter(output.lines().filter(is_cause));
        match self
            .about_options(&errors)
            .or_else(|| about_warnings(&errors))
        {
            Some(advice) => anyhow!("{error:#}\n{advice}"),
            None => error,
        }
    }

    fn about_options(&self, errors: &[&str]) -> Option<String> {
        let symbols: BTreeSet<_> = (errors.iter())
            .filter_map(|line| ABSENT_SYMBOL.captures(line))
            .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
            .collect();
        let mut by_options = BTreeMap::<_, Vec<_>>::new();
        for (symbol, ways) in self.ways_to_export(&symbols) {
            if let Some(options) = self.lacking(&ways) {
                by_options.entry(options).or_default().push(symbol);
            }
        }
        let lines: String = (by_options.iter())
            .map(|(options, symbols)| format!("\n  {options}, for {}", symbols.join(", ")))
            .collect();
        (!lines.is_empty()).then(|| {
            format!(
                "The module needs options that this kernel lacks:{lines}\n\
                 Add a layer file with them to the profile."
            )
        })
    }

    /// For a Kbuild file in `folder` that made nothing.
    pub fn of_no_module(&self, folder: &Path) -> String {
        match &conditions::switches_in(folder)[..] {
            [] => "make succeeded, but built no module; if its Makefile needs variables, \
                   give them with --make-var"
                .into(),
            switches @ [first, ..] => format!(
                "make built no module, as that depends on {}; try --make-var {first}=m",
                switches.join(", ")
            ),
        }
    }

    /// For a `module` that `dkms.conf` lists, and that is not in `copy` after the build.
    pub fn of_missing_module(&self, copy: &Path, module: &Path) -> String {
        let why = match self.lacking(&conditions::of_file(copy, module)) {
            Some(options) => format!("; its Makefile asks for {options}"),
            None => "; look for an error above".into(),
        };
        let module = module.display();
        format!("its dkms.conf lists {module}, which the build did not make{why}")
    }

    /// What is off in the shortest of `ways`, unless one of them is open.
    fn lacking(&self, ways: &[Vec<Condition>]) -> Option<String> {
        let is_on = |option: &String| {
            let value = self.config.get(option.trim_start_matches("CONFIG_"));
            value.is_some_and(|value| *value != "n")
        };
        let unmet = ways.iter().map(|way| {
            let unmet = way.iter().filter(|any| !any.iter().any(is_on));
            unmet.map(|any| any.join(" or ")).collect::<BTreeSet<_>>()
        });
        let fewest = Vec::from_iter(unmet.min_by_key(BTreeSet::len)?);
        (!fewest.is_empty()).then(|| fewest.join(" and "))
    }

    /// It is empty if the search fails, as make's own error still stands.
    fn ways_to_export(&self, symbols: &BTreeSet<&str>) -> BTreeMap<String, Vec<Vec<Condition>>> {
        let mut ways = BTreeMap::<_, Vec<_>>::new();
        if symbols.is_empty() {
            return ways;
        }
        let names = Vec::from_iter(symbols.iter().copied()).join("|");
        let mut grep = Command::new("grep");
        grep.args(["-rnoE", "--include=*.c"])
            .arg(format!(r"^EXPORT_[A-Z_]*SYMBOL[A-Z_]*\(({names})\b"))
            .args(CODE.split_whitespace())
            .env("LC_ALL", "C")
            .current_dir(self.tree);
        let found = grep.output().map(|it| it.stdout).unwrap_or_default();
        for hit in String::from_utf8_lossy(&found).lines() {
            let [file, number, _, symbol] = hit.split([':', '(']).collect::<Vec<_>>()[..] else {
                continue;
            };
            let text = files::read_text(&self.tree.join(file)).unwrap_or_default();
            let inner = conditions::of_line(&text, number.parse().unwrap_or(0));
            let outer = conditions::of_file(self.tree, Path::new(file)).into_iter();
            (ways.entry(symbol.to_owned()).or_default())
                .extend(outer.map(|outer| [outer, inner.clone()].concat()));
        }
        ways
    }
}

/// Most modules have only met GCC, and clang refuses some code that GCC takes.
fn about_warnings(errors: &[&str]) -> Option<String> {
    let flags = errors.iter().map(|line| {
        let warning = line.strip_suffix(']')?.rsplit_once("[-Werror,-W")?.1;
        Some(format!("-Wno-error={warning}"))
    });
    let flags = Vec::from_iter(flags.collect::<Option<BTreeSet<_>>>()?).join(" ");
    (!flags.is_empty()).then(|| {
        format!("Each error is a warning of clang's. To go on, pass --make-var 'KCFLAGS+={flags}'")
    })
}
