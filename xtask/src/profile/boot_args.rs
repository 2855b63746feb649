// SPDX-License-Identifier: GPL-2.0
//! Kernel arguments, and the values that Linux 6.12 knows for its mitigations.
//!
//! Given a value that it does not know, the kernel boots with its default, and a
//! benchmark would measure that under the wrong name.

use std::fmt;

use anyhow::{bail, ensure, Result};
use serde::{de, Deserialize, Deserializer};

use crate::suggest;

/// From `arch/x86/kernel/cpu/bugs.c`, `arch/x86/mm/pti.c` and `kernel/cpu.c`.
const MITIGATIONS: [(&str, &str); 8] = [
    ("mitigations", "off auto auto,nosmt"),
    ("pti", "off on auto"),
    ("retbleed", "off auto unret ibpb stuff nosmt force"),
    (
        "spec_rstack_overflow",
        "off microcode safe-ret ibpb ibpb-vmexit",
    ),
    ("spec_store_bypass_disable", "off on auto prctl seccomp"),
    ("spectre_bhi", "off on vmexit"),
    (
        "spectre_v2",
        "off on auto retpoline retpoline,amd retpoline,lfence retpoline,generic \
         ibrs eibrs eibrs,lfence eibrs,retpoline",
    ),
    (
        "spectre_v2_user",
        "off on auto prctl prctl,ibpb seccomp seccomp,ibpb",
    ),
];

/// The one of [`MITIGATIONS`] whose value is a list.
const TAKES_A_LIST: &str = "retbleed";

const SYNONYMS: [(&str, &str); 3] = [
    ("nopti", "pti=off"),
    ("nospectre_v2", "spectre_v2=off"),
    (
        "nospec_store_bypass_disable",
        "spec_store_bypass_disable=off",
    ),
];

/// Parameters that may be given several times, each adding to the others.
const REPEATABLE: [&str; 6] = [
    "console",
    "dyndbg",
    "hugepages",
    "hugepagesz",
    "memmap",
    "pci",
];

/// One word of the kernel's command line.
#[derive(Clone, Debug, PartialEq)]
pub struct BootArg(pub String);

impl BootArg {
    /// Splits as the kernel does: at spaces outside double quotes.
    pub fn split(line: &str) -> Vec<Self> {
        let mut quoted = false;
        let words = line.split(|c: char| {
            quoted ^= c == '"';
            c.is_whitespace() && !quoted
        });
        let words = words.filter(|word| !word.is_empty());
        words.map(|word| Self(word.to_owned())).collect()
    }

    /// The parameter that it sets, and the value.
    pub fn setting(&self) -> (String, &str) {
        let synonym = SYNONYMS.iter().find(|(word, _)| *word == self.0);
        let text = synonym.map_or(self.0.as_str(), |(_, meaning)| meaning);
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        (name.replace('-', "_"), value.trim_matches('"'))
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(
            self.0 != "--",
            "`--` would pass the arguments that follow to init; remove it"
        );
        ensure!(
            self.0.matches('"').count().is_multiple_of(2) && !self.0.contains(char::is_control),
            "{:?} has an unclosed quote or a control character",
            self.0
        );
        if self.0 == "nospectre_bhb" {
            bail!("`nospectre_bhb` is for arm64 only; on x86, use `spectre_bhi=off`");
        }
        let (name, value) = self.setting();
        let Some((_, known)) = MITIGATIONS.iter().find(|(known, _)| *known == name) else {
            return Ok(());
        };
        let known: Vec<_> = known.split(' ').collect();
        let mut parts = value.split(|c| c == ',' && name == TAKES_A_LIST);
        let Some(unknown) = parts.find(|part| !known.contains(part)) else {
            return Ok(());
        };
        // People list what they want; the last that is valid is as likely as any.
        let near = (unknown.rsplit(',').find(|part| known.contains(part)))
            .or_else(|| suggest::nearest(unknown, known.iter().copied()))
            .map_or(String::new(), |near| {
                format!(" (did you mean `{name}={near}`?)")
            });
        bail!(
            "Linux 6.12 does not know `{self}`{near}, and would boot with its default; the values are: {}",
            known.join(" ")
        )
    }

    /// Whether the kernel cannot obey both.
    pub fn contradicts(&self, other: &Self) -> bool {
        let ((name, value), (other_name, other_value)) = (self.setting(), other.setting());
        let differs = name == other_name && value != other_value;
        differs && !REPEATABLE.contains(&name.as_str())
            || self.overrules(other)
            || other.overrules(self)
    }

    fn overrules(&self, other: &Self) -> bool {
        self.0 == "mitigations=off" && other.setting().1 != "off" && other.is_mitigation()
    }

    pub fn is_mitigation(&self) -> bool {
        let (name, _) = self.setting();
        MITIGATIONS.iter().any(|(known, _)| *known == name)
    }
}

impl fmt::Display for BootArg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Reads a pasted command line, or a list of its words.
pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<BootArg>, D::Error> {
    let text = match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        list => (list.try_into::<Vec<String>>())
            .map_err(|_| de::Error::custom("expected a string or a list of strings"))?
            .join("\n"),
    };
    let words = |line| BootArg::split(line).into_iter();
    let uncommented = |line| words(line).take_while(|word| !word.0.starts_with('#'));
    Ok(text.lines().flat_map(uncommented).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(word: &str) -> String {
        BootArg(word.into()).validate().unwrap_err().to_string()
    }

    #[test]
    fn quotes_keep_a_value_whole() {
        let words = BootArg::split(" a=1\n b=\"x y\"  c ");
        assert_eq!(
            words,
            ["a=1", "b=\"x y\"", "c"].map(|word| BootArg(word.into()))
        );
        assert!(refusal("b=\"x").contains("unclosed quote"));
    }

    #[test]
    fn an_unknown_value_is_named_with_the_near_one() {
        for (word, near) in [
            ("spectre_v2=ibrs,eibrs", "`spectre_v2=eibrs`"),
            ("spectre_v2=eibrs,", "`spectre_v2=eibrs`"),
            ("retbleed=nosmt,ibbp", "`retbleed=ibpb`"),
            ("nospectre_bhb", "`spectre_bhi=off`"),
        ] {
            let refusal = refusal(word);
            assert!(
                refusal.contains(word) && refusal.contains(near),
                "{refusal}"
            );
        }
    }

    #[test]
    fn known_values_and_other_parameters_pass() {
        for word in BootArg::split("spectre_v2=retpoline,generic retbleed=ibpb,nosmt nopti a=b") {
            word.validate().unwrap();
        }
    }

    #[test]
    fn contradictions() {
        for (line, expected) in [
            ("pti=on pti=off", true),
            ("pti=on nopti", true),
            ("init-on-free=1 init_on_free=0", true),
            ("pti=on mitigations=off", true),
            ("mitigations=off pti=off", false),
            ("pti=on pti=on", false),
            ("console=tty0 console=ttyS1", false),
        ] {
            let words = BootArg::split(line);
            assert_eq!(words[0].contradicts(&words[1]), expected, "{line}");
        }
    }
}
