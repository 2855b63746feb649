// SPDX-License-Identifier: GPL-2.0
//! `--module`, and the options that belong to the one before them.

use std::path::PathBuf;

use clap::{ArgMatches, Args, Command, FromArgMatches};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// Its folder, or the file in it that says how to build it.
    pub path: PathBuf,
    pub root: Option<PathBuf>,
    /// Assignments for make's command line.
    pub variables: Vec<String>,
}

pub struct Modules(pub Vec<Module>);

#[derive(Args)]
struct Ungrouped {
    /// Build this out-of-tree module, by its dkms.conf if it has one, for modprobe and /run/modules
    #[arg(long, value_name = "DIR")]
    module: Vec<PathBuf>,
    /// A variable for make, for the --module before it; ahead of the first, for all
    #[arg(long, value_name = "NAME=VALUE", requires = "module", value_parser = parse_variable)]
    make_var: Vec<String>,
    /// A folder above that module, with more files that its build needs
    #[arg(long, value_name = "DIR", requires = "module")]
    module_root: Vec<PathBuf>,
}

impl Args for Modules {
    fn augment_args(command: Command) -> Command {
        Ungrouped::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Ungrouped::augment_args_for_update(command)
    }
}

impl FromArgMatches for Modules {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let flags = Ungrouped::from_arg_matches(matches)?;
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let starts: Vec<_> = places("module").collect();
        let owners = |place| match starts.partition_point(|&start| start < place) {
            0 => 0..starts.len(),
            count => count - 1..count,
        };
        let mut modules = Vec::from_iter(flags.module.into_iter().map(|path| Module {
            path,
            ..Module::default()
        }));
        for (place, variable) in places("make_var").zip(flags.make_var) {
            for module in &mut modules[owners(place)] {
                module.variables.push(variable.clone());
            }
        }
        for (place, root) in places("module_root").zip(flags.module_root) {
            for module in &mut modules[owners(place)] {
                module.root = Some(root.clone());
            }
        }
        Ok(Self(modules))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn parse_variable(text: &str) -> Result<String, &'static str> {
    let name = text.split_once('=').unwrap_or_default().0;
    let name = name.strip_suffix(['+', ':']).unwrap_or(name);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
    if name.is_empty() || name.starts_with('-') || !name.chars().all(is_plain) {
        return Err("expected NAME=VALUE, such as KCFLAGS=-DDEBUG");
    }
    if ["M", "MO", "O", "KBUILD_EXTMOD", "KBUILD_OUTPUT"].contains(&name) {
        return Err("the module is built in a copy, whose place cannot be chosen");
    }
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Vec<Module>, clap::Error> {
        let command = Modules::augment_args(Command::new("run").no_binary_name(true));
        Ok(Modules::from_arg_matches(&command.try_get_matches_from(line.split(' '))?)?.0)
    }

    #[test]
    fn an_option_belongs_to_the_module_before_it_or_else_to_all() {
        let line = "--make-var V=1 --module a --make-var A=x,y --module b --module-root .. \
                    --make-var=B+=";
        let module = |path: &str, root: Option<&str>, variable: &str| Module {
            path: path.into(),
            root: root.map(Into::into),
            variables: vec!["V=1".into(), variable.into()],
        };
        assert_eq!(
            parse(line).unwrap(),
            [module("a", None, "A=x,y"), module("b", Some(".."), "B+=")]
        );
    }

    #[test]
    fn only_assignments_reach_make() {
        for word in ["clean", "=1", "--eval=x", "$(a)=1", "M=/tmp", "O:=x"] {
            let line = format!("--module a --make-var={word}");
            assert!(parse(&line).is_err(), "{word}");
        }
        assert!(parse("--make-var A=1").is_err());
    }
}
