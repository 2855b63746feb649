// SPDX-License-Identifier: GPL-2.0
//! Whether layers took effect: by their own checks, and by what the kernel made
//! of their arguments.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::{log, Options};
use crate::kernel::Kernel;
use crate::profile::{BootArg, Layer};
use crate::suggest;

/// Read straight from the command line, so that the kernel calls them unknown and
/// still obeys them. These are the callers of `cmdline_find_option*()` in `arch/x86`.
const UNREGISTERED: &str =
    "clearcpuid dis_ucode_ldr fred no5lvl nokaslr nospec_store_bypass_disable \
    nospectre_v2 nousershstk noxsave noxsaveopt noxsaves spec_store_bypass_disable spectre_v2 \
    spectre_v2_user split_lock_detect tsx";

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Check {
    pub holds: bool,
    /// Why it does not.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

impl Check {
    /// Reads `NUMBER STATUS REASON`, as `supervise.sh` sends it.
    pub(super) fn parse(answer: &str) -> Option<(usize, Self)> {
        let mut fields = answer.splitn(3, ' ');
        let number = fields.next()?.parse().ok()?;
        let holds = fields.next()? == "0";
        let reason = match fields.next().unwrap_or_default().trim() {
            _ if holds => "",
            "" => "its check failed in the guest",
            said => said,
        };
        let reason = reason.to_owned();
        Some((number, Self { holds, reason }))
    }

    pub fn complaint(&self, layer: &str) -> String {
        format!("`{layer}` is not in effect: {}", self.reason)
    }
}

/// The layers that a boot checks, in the order that numbers them.
pub fn layers<'a>(kernel: &'a Kernel, options: &'a Options) -> impl Iterator<Item = &'a Layer> {
    kernel.profile.layers.iter().chain(&options.also_check)
}

pub fn gather(
    kernel: &Kernel,
    options: &Options,
    mut answers: BTreeMap<usize, Check>,
    console: &str,
) -> BTreeMap<String, Check> {
    let named = layers(kernel, options).enumerate();
    let mut checks: BTreeMap<_, _> = named
        .filter_map(|(number, layer)| Some((layer.name.clone(), answers.remove(&number)?)))
        .collect();
    let given = kernel.profile.boot_args();
    for layer in &kernel.profile.layers {
        let mut arguments = layer.all_boot_args().filter(|word| given.contains(word));
        // Its own check's reason is the better one.
        if checks.get(&layer.name).is_some_and(|check| !check.holds) {
            continue;
        }
        if let Some(reason) = arguments.find_map(|word| rejection(word, console, &kernel.tree)) {
            let holds = false;
            checks.insert(layer.name.clone(), Check { holds, reason });
        }
    }
    checks
}

/// What the kernel had against `argument`, if its log says.
fn rejection(argument: &BootArg, console: &str, tree: &Path) -> Option<String> {
    let (name, value) = argument.setting();
    let bad_value = [
        format!("Malformed early option '{name}'"),
        format!("invalid for parameter `{name}'"),
        format!("Invalid option string for {name}:"),
        format!("unknown {name} option"),
        format!("unknown {name}={value} option"),
        format!("{name} option '"),
        format!(": {value} selected but "),
        format!(": {value} selected, but "),
    ];
    console.lines().map(log::message).find_map(|line| {
        if bad_value.iter().any(|complaint| line.contains(complaint)) {
            return Some(format!("the kernel refused `{argument}`: {line}"));
        }
        let list = line.strip_prefix("Unknown kernel command line parameters \"")?;
        let mut unknown = BootArg::split(list.rsplit_once('"')?.0).into_iter();
        let is_unknown = unknown.any(|word| word.setting().0 == name)
            && !UNREGISTERED.split(' ').any(|obeyed| obeyed == name);
        is_unknown.then(|| {
            format!(
                "the kernel does not know `{argument}`{}",
                advice(&name, tree)
            )
        })
    })
}

fn advice(name: &str, tree: &Path) -> String {
    let manual = tree.join("Documentation/admin-guide/kernel-parameters.txt");
    let manual = fs::read_to_string(manual).unwrap_or_default();
    let heading = Regex::new(r"(?m)^\t([a-z][\w.]*)").unwrap();
    let documented: Vec<_> = (heading.find_iter(&manual))
        .map(|found| found.as_str().trim())
        .collect();
    if documented.contains(&name) {
        "; it is for another architecture, or needs an option that is off".into()
    } else {
        suggest::did_you_mean(name, documented)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn an_answer_keeps_only_the_reason_of_a_failure() {
        let reason = |answer| Check::parse(answer).unwrap().1.reason;
        assert_eq!(reason("0 1 no eIBRS here"), "no eIBRS here");
        assert_eq!(reason("0 1 "), "its check failed in the guest");
        assert_eq!(reason("0 0 chatter"), "");
    }

    #[test]
    fn arguments_that_the_kernel_ignored_are_found() {
        let tree = tempfile::tempdir().unwrap();
        let manual = "Documentation/admin-guide/kernel-parameters.txt";
        files::write(&tree.path().join(manual), "\tpage_poison=\t[KNL]\n").unwrap();
        let console =
            "[ 0.1] Malformed early option 'init_on_free'\n[ 0.2] Unknown kernel command \
            line parameters \"spectre_v2=off page_poisson=1\", will be passed to user space.\n";
        let found = |word: &str| rejection(&BootArg(word.into()), console, tree.path());
        assert!(found("init_on_free=2").unwrap().contains("Malformed"));
        assert!(found("page_poisson=1")
            .unwrap()
            .contains("mean `page_poison`"));
        assert_eq!(found("spectre_v2=off"), None);
        assert_eq!(found("page_poison=1"), None);
    }
}
