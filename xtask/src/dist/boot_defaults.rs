// SPDX-License-Identifier: GPL-2.0
//! A package has no command line, so a profile's boot arguments are built into its kernel.

use std::path::Path;

use anyhow::{bail, ensure, Context, Result};

use crate::kernel::kconfig::Requests;
use crate::kernel::layers;
use crate::profile::{BootArg, Profile};
use crate::project::Project;
use crate::{files, kernel};

const ORIGIN: &str = "a package carries its profile's boot arguments";

/// What one of our arguments takes. The default of `ironheap.NAME=` is the option
/// `IRONHEAP_NAME_DEFAULT`, or a choice among options `IRONHEAP_NAME_DEFAULT_VALUE`.
enum Takes {
    OneOf(Vec<String>),
    Switch,
    Number,
    Text,
}

impl Takes {
    /// By the definition of `option` in `kconfig`, the text of our Kconfig files.
    fn of(option: &str, kconfig: &str) -> Option<Self> {
        let mut values = Vec::new();
        for definition in kconfig.split("\nconfig ").skip(1) {
            let mut words = definition.split_whitespace();
            match words.next()?.strip_prefix(option) {
                Some("") => {
                    return words.find_map(|word| match word {
                        "bool" => Some(Self::Switch),
                        "int" => Some(Self::Number),
                        "string" => Some(Self::Text),
                        _ => None,
                    })
                }
                Some(rest) => values.extend(rest.strip_prefix('_').map(str::to_lowercase)),
                None => {}
            }
        }
        (!values.is_empty()).then_some(Self::OneOf(values))
    }
}

/// The decompressor reads these, and never sees `CONFIG_CMDLINE`.
const READ_TOO_EARLY: [&str; 2] = ["nokaslr", "no5lvl"];

/// `profile`, with Kconfig lines that do what its boot arguments do.
pub fn built_into(project: &Project, mut profile: Profile) -> Result<Profile> {
    let built_in = kernel::requested_value(project, &profile, "CMDLINE")?;
    let mut kconfig = String::new();
    for file in files::walk(&layers::folder(project, ""))? {
        if is_kconfig(&file) {
            kconfig += &files::read_text(&file)?;
        }
    }
    let lines = lines_for(
        &profile.boot_args(),
        built_in.as_deref().unwrap_or_default(),
        &kconfig,
    )?;
    if let Some(last) = profile.layers.last_mut() {
        last.requests.extend(&lines);
    }
    Ok(profile)
}

/// `built_in` is the configuration's own command line, as Kconfig quotes it.
fn lines_for(arguments: &[&BootArg], built_in: &str, kconfig: &str) -> Result<Requests> {
    let mut lines = Requests::default();
    let mut others = Vec::new();
    for argument in arguments {
        let (name, value) = argument.setting();
        ensure!(
            !READ_TOO_EARLY.contains(&name.as_str()),
            "a kernel cannot carry `{argument}`; leave it out of the profile, and give it to the boot loader"
        );
        match name.strip_prefix("ironheap.") {
            Some(ours) => set_default(&mut lines, ours, value, kconfig)
                .with_context(|| format!("`{argument}` cannot be built in"))?,
            None => others.push(argument.0.as_str()),
        }
    }
    if !others.is_empty() {
        lines.set("CMDLINE_BOOL", "y", ORIGIN);
        lines.set(
            "CMDLINE",
            &extended(built_in, ' ', &others.join(" ")),
            ORIGIN,
        );
    }
    Ok(lines)
}

fn is_kconfig(file: &Path) -> bool {
    file.ends_with("Kconfig")
}

fn option_of(argument: &str) -> String {
    format!("IRONHEAP_{}_DEFAULT", argument.to_uppercase())
}

fn set_default(lines: &mut Requests, name: &str, value: &str, kconfig: &str) -> Result<()> {
    let mut option = option_of(name);
    let value = match Takes::of(&option, kconfig).context("Ironheap has no such argument")? {
        Takes::OneOf(values) => {
            ensure!(
                values.iter().any(|it| it == value),
                "it takes {}",
                values.join(", ")
            );
            option = format!("{option}_{}", value.to_uppercase());
            "y".into()
        }
        Takes::Switch => match value.to_lowercase().as_str() {
            "on" | "1" | "y" | "yes" | "true" => "y".into(),
            "off" | "0" | "n" | "no" | "false" => "n".into(),
            _ => bail!("it takes on or off"),
        },
        Takes::Number => value
            .parse::<u32>()
            .context("it takes a number")?
            .to_string(),
        Takes::Text => extended(lines.value(&option).unwrap_or_default(), ',', value),
    };
    lines.set(&option, &value, ORIGIN);
    Ok(())
}

/// The Kconfig string `quoted`, which may be absent, with `text` after it.
fn extended(quoted: &str, separator: char, text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace('"', "\\\"");
    match quoted.strip_suffix('"').filter(|start| start.len() > 1) {
        Some(start) => format!("{start}{separator}{text}\""),
        None => format!("\"{text}\""),
    }
}

#[cfg(test)]
mod tests {
    use regex_lite::Regex;

    use super::*;

    fn glue(is_wanted: fn(&Path) -> bool) -> String {
        let glue = Path::new(env!("CARGO_MANIFEST_DIR")).join("../kernel-glue");
        let found = files::walk(&glue).unwrap().into_iter();
        let wanted = found.filter(|file| is_wanted(file));
        wanted
            .map(|file| files::read_text(&file).unwrap())
            .collect()
    }

    fn fragment(line: &str, built_in: &str) -> Result<String> {
        let arguments = BootArg::split(line);
        Ok(lines_for(&Vec::from_iter(&arguments), built_in, &glue(is_kconfig))?.fragment())
    }

    #[test]
    fn our_arguments_become_defaults_and_others_join_the_built_in_line() {
        let line = "ironheap.ksmap=all pti=on ironheap.rerand-stacks=off a=\"b c\" \
            ironheap.temporal_exempt=x ironheap.temporal_exempt=y ironheap.rerand_ms=5 \
            ironheap.ksmap_gate=pks";
        let expected = r#"CONFIG_CMDLINE="quiet pti=on a=\"b c\""
CONFIG_CMDLINE_BOOL=y
CONFIG_IRONHEAP_KSMAP_DEFAULT_ALL=y
CONFIG_IRONHEAP_KSMAP_GATE_DEFAULT_PKS=y
CONFIG_IRONHEAP_RERAND_MS_DEFAULT=5
# CONFIG_IRONHEAP_RERAND_STACKS_DEFAULT is not set
CONFIG_IRONHEAP_TEMPORAL_EXEMPT_DEFAULT="x,y"
"#;
        assert_eq!(fragment(line, "\"quiet\"").unwrap(), expected);
        assert_eq!(fragment("", "\"quiet\"").unwrap(), "");
    }

    #[test]
    fn what_a_package_would_lose_is_refused() {
        for line in [
            "ironheap.ksmap=al",
            "ironheap.ksmap=pks",
            "ironheap.ksmap_gate=all",
            "ironheap.kmap=all",
            "ironheap.rerand_ms=x",
            "no5lvl",
        ] {
            assert!(fragment(line, "").unwrap_err().to_string().contains(line));
        }
    }

    #[test]
    fn every_argument_of_the_kernel_has_its_options() {
        let argument = Regex::new(r#"early_param\("ironheap\.(\w+)""#).unwrap();
        let (all, kconfig) = (glue(|_| true), glue(is_kconfig));
        let names: Vec<_> = argument.captures_iter(&all).collect();
        assert!(!names.is_empty());
        for name in names {
            let name = &name[1];
            assert!(Takes::of(&option_of(name), &kconfig).is_some(), "{name}");
        }
    }
}
