// SPDX-License-Identifier: GPL-2.0
//! What the user sees of a module's build.

use std::cell::Cell;
use std::cmp::Ordering::{Equal, Less};
use std::path::Path;

use anyhow::Result;
use regex_lite::{NoExpand, Regex};

use super::copies;

/// A package that has only met GCC can draw a hundred times as many from clang.
const MAX_LINES: usize = 500;

pub struct Messages {
    copy: Regex,
    root: String,
    count: Cell<usize>,
}

impl Messages {
    pub fn new(tree: &Path, root: &Path) -> Result<Self> {
        Ok(Self {
            copy: copies::pattern(tree)?,
            root: root.display().to_string(),
            count: Cell::new(0),
        })
    }

    /// What to show for `line`. It names the files that the user can edit, and not their copies.
    pub fn show(&self, line: &str) -> Option<String> {
        let number = self.count.replace(self.count.get() + 1);
        let shown = || self.copy.replace_all(line, NoExpand(&self.root));
        let notice = "(From here on, only errors are shown.)";
        match (number.cmp(&MAX_LINES), is_error(line)) {
            (Equal, true) => Some(format!("{notice}\n{}", shown())),
            (Equal, false) => Some(notice.into()),
            (Less, _) | (_, true) => Some(shown().into()),
            _ => None,
        }
    }
}

/// From a compiler, modpost or make.
pub fn is_error(line: &str) -> bool {
    ["error: ", "error[", "ERROR: ", ": *** "]
        .iter()
        .any(|mark| line.contains(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_warnings_does_not_hide_the_error() {
        let messages = Messages::new(Path::new("/tree"), Path::new("/my/$0")).unwrap();
        let mut lines = vec!["warning: x"; 2 * MAX_LINES];
        lines.push("/tree/.xtask/dkms/01/a/1.0/build/a.c:1: error: y");
        let shown = Vec::from_iter(lines.iter().filter_map(|line| messages.show(line)));
        assert_eq!(shown.len(), MAX_LINES + 2);
        assert_eq!(shown[MAX_LINES + 1], "/my/$0/a.c:1: error: y");
    }
}
