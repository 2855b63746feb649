// SPDX-License-Identifier: GPL-2.0
//! A tool that the host lacks, and its cure.

use std::ffi::OsString;

use super::Distro;

#[derive(Clone, PartialEq)]
pub enum Cure {
    Packages(Vec<String>),
    /// A command that needs no privilege.
    Command(Vec<OsString>),
    /// Something that only the user can do.
    Advice(String),
}

impl Cure {
    /// Takes package names separated by spaces, for each package manager.
    pub fn packages(apt: &str, dnf: &str) -> Self {
        let names = match Distro::detect() {
            Distro::Other => return Self::Advice(format!("install what Debian calls {apt}")),
            Distro::Fedora => dnf,
            Distro::Debian12 | Distro::Debian | Distro::Ubuntu => apt,
        };
        // The names may come from a user's file, and go to a command that runs as root.
        let is_package = |name: &str| {
            let is_inside = |c: char| c.is_ascii_alphanumeric() || "+-._".contains(c);
            name.starts_with(char::is_alphanumeric)
                && !name.ends_with('-')
                && name.chars().all(is_inside)
        };
        match names.split_whitespace().find(|name| !is_package(name)) {
            Some(odd) => Self::Advice(format!(
                "`{odd}` is no package's name, so install it yourself"
            )),
            None => Self::Packages(names.split_whitespace().map(String::from).collect()),
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct Missing {
    pub problem: String,
    pub cure: Cure,
}

impl Missing {
    pub fn new(problem: impl Into<String>, cure: Cure) -> Self {
        Self {
            problem: problem.into(),
            cure,
        }
    }

    pub fn advise(problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::new(problem, Cure::Advice(advice.into()))
    }
}

pub type Probe<T> = Result<T, Missing>;
