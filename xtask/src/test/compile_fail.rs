// SPDX-License-Identifier: GPL-2.0
//! Rust modules that must not compile, and the errors that they must get.

use std::fmt::Write;
use std::path::Path;

use anyhow::{ensure, Result};

use crate::diagnostics::Diagnostic;
use crate::host::toolchain::assignment;
use crate::kernel::Kernel;
use crate::project::Project;
use crate::{files, process};

const SOURCE: &str = "must_fail.rs";
const KBUILD: &str = "obj-m := must_fail.o\nrustflags-y := --error-format=json\n";

/// A `//~ ERROR` comment: an error's code, or part of its message.
#[derive(Debug, PartialEq)]
struct Mark<'a> {
    line: usize,
    expected: &'a str,
}

pub fn run(project: &Project, kernel: &Kernel, file: &Path) -> Result<()> {
    let source = files::read_text(file)?;
    let marks = marks(&source);
    ensure!(
        !marks.is_empty(),
        "it expects nothing; put `//~ ERROR E0xxx` on the line that must not compile"
    );

    let tree = kernel.lock_tree(project)?;
    let folder = tree.path.join(".xtask/compile-fail");
    files::remove(&folder)?;
    files::write(&folder.join(SOURCE), &source)?;
    files::write(&folder.join("Kbuild"), KBUILD)?;
    let make = tree.try_make(
        "compiling",
        [assignment("M", &folder), "must_fail.o".into()],
    )?;
    ensure!(!make.status.success(), "it compiles");

    let mut errors = Diagnostic::all_in(&make.output);
    errors.retain(|diagnostic| diagnostic.level.starts_with("error"));
    ensure!(
        !errors.is_empty(),
        "make failed before the compiler could:\n{}",
        process::tail(&make.output, 20)
    );
    let differences = compare(&marks, errors)?;
    let shown = project.relative(file).to_string_lossy();
    ensure!(
        differences.is_empty(),
        differences.replace(&*folder.join(SOURCE).to_string_lossy(), &shown)
    );
    Ok(())
}

/// As in rustc's own tests, each `^` after `//~` moves the mark up a line.
fn marks(source: &str) -> Vec<Mark<'_>> {
    let comments = source
        .lines()
        .zip(1usize..)
        .flat_map(|(text, line)| text.split("//~").skip(1).zip([line].into_iter().cycle()));
    let marks = comments.filter_map(|(comment, line)| {
        let rest = comment.trim_start_matches('^');
        let expected = rest.trim().strip_prefix("ERROR ")?.trim();
        Some(Mark {
            line: line.saturating_sub(comment.len() - rest.len()),
            expected,
        })
    });
    marks.collect()
}

/// Pairs each mark with one error, and describes what is left over of either.
fn compare(marks: &[Mark], mut errors: Vec<Diagnostic>) -> Result<String> {
    let mut differences = String::new();
    for mark in marks {
        let found = errors.iter().position(|error| {
            let place = error
                .places()
                .find(|place| place.file_name.ends_with(SOURCE));
            place.is_some_and(|place| place.line_start == mark.line)
                && (error.code() == Some(mark.expected) || error.message.contains(mark.expected))
        });
        match found {
            Some(index) => drop(errors.remove(index)),
            None => writeln!(
                differences,
                "line {} did not get the error `{}`",
                mark.line, mark.expected
            )?,
        }
    }
    for error in errors {
        write!(differences, "unexpected {}", error.rendered)?;
    }
    Ok(differences)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differences(source: &str) -> String {
        let error = r#"{"message":"use of moved value","level":"error","rendered":"E","code":{"code":"E0382"},
            "spans":[{"file_name":"/x/must_fail.rs","line_start":2,"is_primary":true}]}"#;
        compare(&marks(source), Diagnostic::all_in(&error.replace('\n', ""))).unwrap()
    }

    #[test]
    fn a_mark_names_a_code_or_part_of_a_message() {
        assert_eq!(differences("\nf(x); //~ ERROR E0382"), "");
        assert_eq!(differences("\nf(x);\n//~^ ERROR moved value"), "");
    }

    #[test]
    fn another_line_another_error_or_a_second_mark_does_not_match() {
        assert_eq!(
            differences("f(x); //~ ERROR E0382"),
            "line 1 did not get the error `E0382`\nunexpected E"
        );
        assert_eq!(
            differences("\nf(x); //~ ERROR E0505"),
            "line 2 did not get the error `E0505`\nunexpected E"
        );
        assert_eq!(
            differences("\n//~ ERROR E0382 //~ ERROR moved"),
            "line 2 did not get the error `moved`\n"
        );
    }
}
