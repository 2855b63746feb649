// SPDX-License-Identifier: GPL-2.0
//! Choosing tests by name: `TEST` or `TEST::CASE`.

use anyhow::Result;
use regex_lite::Regex;

pub struct Filter<'a> {
    test: &'a str,
    pub case: Option<&'a str>,
}

impl<'a> Filter<'a> {
    pub fn new(text: &'a str) -> Self {
        match text.split_once("::") {
            Some((test, case)) => Self {
                test,
                case: Some(case),
            },
            None => Self {
                test: text,
                case: None,
            },
        }
    }

    /// Keeps the tests of exactly that name, with or without their group; if
    /// there are none, those whose name contains it.
    pub fn select<T>(&self, tests: &mut Vec<T>, name: impl Fn(&T) -> &str) -> Result<()> {
        let is_exact =
            |test: &T| name(test) == self.test || name(test).rsplit('/').next() == Some(self.test);
        if tests.iter().any(is_exact) {
            tests.retain(is_exact);
        } else {
            let parts: Vec<_> = self.test.split('*').map(regex_lite::escape).collect();
            let pattern = Regex::new(&parts.join(".*"))?;
            tests.retain(|test| pattern.is_match(name(test)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Filter;

    fn selected(filter: &str) -> String {
        let mut names = vec!["host/loom", "guest/kunit", "guest/kunit-debug"];
        Filter::new(filter).select(&mut names, |name| name).unwrap();
        names.join(" ")
    }

    #[test]
    fn an_exact_name_wins_over_a_part_of_one() {
        assert_eq!(selected("kunit"), "guest/kunit");
        assert_eq!(selected("guest/kunit::a::b"), "guest/kunit");
        assert_eq!(selected("kunit*"), "guest/kunit guest/kunit-debug");
        assert_eq!(selected("host"), "host/loom");
        assert_eq!(selected("k.nit"), "");
    }
}
