// SPDX-License-Identifier: GPL-2.0
//! A package has no command line, so a profile's boot arguments are built into its kernel.

use anyhow::{bail, ensure, Context, Result};

use crate::kernel;
use crate::kernel::kconfig::Requests;
use crate::profile::{BootArg, Profile};
use crate::project::Project;

const ORIGIN: &str = "a package carries its profile's boot arguments";

/// What one of our arguments takes, and so how Kconfig spells its default.
enum Takes {
    OneOf(&'static [&'static str]),
    Switch,
    Number,
    Text,
    /// Text that each further argument adds to.
    List,
}

const OURS: [(&str, Takes); 10] = [
    ("on_violation", Takes::OneOf(&["oops", "warn", "panic"])),
    ("ksmap", Takes::OneOf(&["cred", "all", "off"])),
    (
        "temporal",
        Takes::OneOf(&["auto", "unmap", "pks", "pku", "off"]),
    ),
    ("temporal_quarantine", Takes::Text),
    ("temporal_exempt", Takes::List),
    ("rerand", Takes::OneOf(&["move", "place", "off"])),
    ("rerand_ms", Takes::Number),
    ("rerand_encrypt", Takes::Switch),
    ("rerand_stacks", Takes::Switch),
    ("rerand_bare_returns", Takes::Switch),
];

/// The decompressor reads these, and never sees `CONFIG_CMDLINE`.
const READ_TOO_EARLY: [&str; 2] = ["nokaslr", "no5lvl"];

/// `profile`, with Kconfig lines that do what its boot arguments do.
pub fn built_into(project: &Project, mut profile: Profile) -> Result<Profile> {
    let built_in = kernel::requested_value(project, &profile, "CMDLINE")?;
    let lines = lines_for(
        &profile.boot_args(),
        built_in.as_deref().unwrap_or_default(),
    )?;
    if let Some(last) = profile.layers.last_mut() {
        last.requests.extend(&lines);
    }
    Ok(profile)
}

/// `built_in` is the configuration's own command line, as Kconfig quotes it.
fn lines_for(arguments: &[&BootArg], built_in: &str) -> Result<Requests> {
    let mut lines = Requests::default();
    let mut others = Vec::new();
    for argument in arguments {
        let (name, value) = argument.setting();
        ensure!(
            !READ_TOO_EARLY.contains(&name.as_str()),
            "a kernel cannot carry `{argument}`; leave it out of the profile, and give it to the boot loader"
        );
        match name.strip_prefix("ironheap.") {
            Some(ours) => set_default(&mut lines, ours, value)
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

fn set_default(lines: &mut Requests, name: &str, value: &str) -> Result<()> {
    let found = OURS.iter().find(|(known, _)| *known == name);
    let (_, takes) = found.context("Ironheap has no such argument")?;
    let mut option = format!("IRONHEAP_{}_DEFAULT", name.to_uppercase());
    let value = match takes {
        Takes::OneOf(values) => {
            ensure!(values.contains(&value), "it takes {}", values.join(", "));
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
        Takes::Text => extended("", ',', value),
        Takes::List => extended(lines.value(&option).unwrap_or_default(), ',', value),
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
    use std::path::Path;

    use super::*;
    use crate::files;

    fn fragment(line: &str, built_in: &str) -> Result<String> {
        let arguments = BootArg::split(line);
        Ok(lines_for(&Vec::from_iter(&arguments), built_in)?.fragment())
    }

    #[test]
    fn our_arguments_become_defaults_and_others_join_the_built_in_line() {
        let line = "ironheap.ksmap=all pti=on ironheap.rerand-stacks=off a=\"b c\" \
            ironheap.temporal_exempt=x ironheap.temporal_exempt=y ironheap.rerand_ms=5";
        let expected = r#"CONFIG_CMDLINE="quiet pti=on a=\"b c\""
CONFIG_CMDLINE_BOOL=y
CONFIG_IRONHEAP_KSMAP_DEFAULT_ALL=y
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
            "ironheap.kmap=all",
            "ironheap.rerand_ms=x",
            "no5lvl",
        ] {
            assert!(fragment(line, "").unwrap_err().to_string().contains(line));
        }
    }

    #[test]
    fn every_argument_of_the_kernel_has_its_options() {
        let glue = Path::new(env!("CARGO_MANIFEST_DIR")).join("../kernel-glue/mm");
        let texts = files::walk(&glue).unwrap().into_iter();
        let all: String = texts.map(|file| files::read_text(&file).unwrap()).collect();
        assert_eq!(all.matches("early_param(\"ironheap.").count(), OURS.len());
        for (name, takes) in OURS {
            assert!(all.contains(&format!("early_param(\"ironheap.{name}\"")));
            let values = match takes {
                Takes::OneOf(values) => values,
                _ => &["1"],
            };
            for value in values {
                let line = fragment(&format!("ironheap.{name}={value}"), "").unwrap();
                let option = &line["CONFIG_".len()..line.find('=').unwrap()];
                assert!(all.contains(&format!("\nconfig {option}\n")), "{option}");
            }
        }
    }
}
