// SPDX-License-Identifier: GPL-2.0
//! Reading KTAP (`Documentation/dev-tools/ktap.rst`) among other output.

use std::mem;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::results::{Case, Verdict};

const INDENT: usize = 4;
const MAX_CONTEXT_LINES: usize = 40;

static RESULT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(not )?ok (\d+)(?: -)?( [^#]*)?(?:#(.*))?$").unwrap());

/// The results so far at one depth of nesting.
#[derive(Default)]
struct Level {
    name: Option<String>,
    plan: Option<usize>,
    results: usize,
    cases: Vec<Case>,
}

impl Level {
    /// Its cases, and a failure if they are not all that it promised.
    fn close(mut self, context: &[&str]) -> Vec<Case> {
        if let Some(plan) = self.plan.filter(|&plan| plan != self.results) {
            let why = format!(
                "{} results for a plan of {plan}\n{}",
                self.results,
                last_lines(context)
            );
            self.cases.push(Case::failed("plan", why));
        }
        self.cases
    }
}

/// One case for each innermost result, named `suite.case`. Output that stops
/// early or falls short of its plan adds a failure.
pub fn parse<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut levels: Vec<Level> = Vec::new();
    // The lines since the last result, which explain the next.
    let mut context = Vec::new();
    for line in lines {
        let text = line.trim();
        let depth = (line.len() - line.trim_start().len()) / INDENT;
        if line.starts_with("KTAP version ") || line.starts_with("TAP version ") {
            cases.extend(close_document(mem::take(&mut levels), &context));
            context.clear();
            level_at(&mut levels, 0);
        } else if let Some(name) = text.strip_prefix("# Subtest: ") {
            level_at(&mut levels, depth).name = Some(name.to_owned());
        } else if let Some(plan) = text
            .strip_prefix("1..")
            .and_then(|rest| rest.split(' ').next()?.parse().ok())
        {
            level_at(&mut levels, depth).plan = Some(plan);
        } else if let Some(case) = parse_result(text, &context) {
            let inner = close_below(&mut levels, depth, &context);
            let level = level_at(&mut levels, depth);
            level.results += 1;
            level.cases.extend(combine(case, inner));
            context.clear();
        } else {
            context.push(line);
        }
    }
    cases.extend(close_document(levels, &context));
    cases
}

fn level_at(levels: &mut Vec<Level>, depth: usize) -> &mut Level {
    levels.resize_with(levels.len().max(depth + 1), Level::default);
    &mut levels[depth]
}

fn parse_result(text: &str, context: &[&str]) -> Option<Case> {
    let parts = RESULT.captures(text)?;
    let part = |index| parts.get(index).map_or("", |found| found.as_str().trim());
    let directive = part(4);
    let verdict = if !part(1).is_empty() {
        Verdict::Failed(
            format!("{}\n{text}", last_lines(context))
                .trim_start_matches('\n')
                .to_owned(),
        )
    } else if directive
        .get(..4)
        .is_some_and(|word| word.eq_ignore_ascii_case("SKIP"))
    {
        let reason = directive[4..].trim();
        Verdict::Skipped(
            if reason.is_empty() {
                "no reason given"
            } else {
                reason
            }
            .to_owned(),
        )
    } else {
        Verdict::Passed
    };
    Some(Case {
        name: if part(3).is_empty() { part(2) } else { part(3) }.to_owned(),
        verdict,
    })
}

/// A suite's own result counts only where its cases do not tell the same.
fn combine(suite: Case, inner: Vec<Case>) -> Vec<Case> {
    let mut cases = within(&suite.name, inner);
    if cases.is_empty() || suite.has_failed() && !cases.iter().any(Case::has_failed) {
        cases.push(suite);
    }
    cases
}

fn within(suite: &str, cases: Vec<Case>) -> Vec<Case> {
    cases
        .into_iter()
        .map(|case| Case {
            name: format!("{suite}.{}", case.name),
            ..case
        })
        .collect()
}

/// Closes the levels deeper than `depth`, and returns their cases.
fn close_below(levels: &mut Vec<Level>, depth: usize, context: &[&str]) -> Vec<Case> {
    let deeper = levels.split_off(levels.len().min(depth + 1));
    deeper
        .into_iter()
        .flat_map(|level| level.close(context))
        .collect()
}

fn close_document(mut levels: Vec<Level>, context: &[&str]) -> Vec<Case> {
    let unfinished_suite = levels
        .get(1)
        .map(|level| level.name.clone().unwrap_or("unnamed".into()));
    let inner = close_below(&mut levels, 0, context);
    let Some(mut top) = levels.pop() else {
        return Vec::new();
    };
    if let Some(suite) = unfinished_suite {
        top.cases
            .extend(combine(Case::failed(&suite, "it did not finish"), inner));
    } else if top.plan.is_none() {
        top.cases.push(Case::failed(
            "plan",
            format!("the output ends without a plan\n{}", last_lines(context)),
        ));
    }
    top.close(context)
}

fn last_lines(context: &[&str]) -> String {
    context[context.len().saturating_sub(MAX_CONTEXT_LINES)..].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each case as `+passed`, `-failed` or `~skipped(reason)`.
    fn summary(text: &str) -> String {
        let cases = parse(text.lines())
            .into_iter()
            .map(|Case { name, verdict }| match verdict {
                Verdict::Passed => format!("+{name}"),
                Verdict::Failed(_) => format!("-{name}"),
                Verdict::Skipped(reason) => format!("~{name}({reason})"),
            });
        cases.collect::<Vec<_>>().join(" ")
    }

    const SUITE: &str =
        "KTAP version 1\n1..1\n    KTAP version 1\n    # Subtest: s\n    1..2\n    ok 1 a\n";

    #[test]
    fn nested_results_are_named_by_their_suites() {
        let text = format!(
            "noise\n{SUITE}        ok 1 x\n        ok 2 y # SKIP no NUMA\n    ok 2 b\nok 1 s\n"
        );
        assert_eq!(summary(&text), "+s.a +s.b.x ~s.b.y(no NUMA)");
    }

    #[test]
    fn a_failure_counts_once_and_keeps_its_diagnostics() {
        let text = format!("{SUITE}    # b: expected 1\n    not ok 2 b\nnot ok 1 s\n");
        assert_eq!(summary(&text), "+s.a -s.b");
        assert_eq!(
            parse(text.lines())[1],
            Case::failed("s.b", "    # b: expected 1\nnot ok 2 b")
        );
    }

    #[test]
    fn a_suite_can_fail_although_its_cases_pass() {
        assert_eq!(
            summary(&format!("{SUITE}    ok 2 b\nnot ok 1 s\n")),
            "+s.a +s.b -s"
        );
    }

    #[test]
    fn output_that_stops_early_fails() {
        assert_eq!(summary(SUITE), "+s.a -s.plan -plan");
        assert_eq!(summary("KTAP version 1\nok 1 a\n"), "+a -plan");
        assert_eq!(summary("1..2\nok 1 a\n"), "+a -plan");
    }

    #[test]
    fn documents_follow_each_other_and_a_plan_may_come_last() {
        assert_eq!(
            summary("KTAP version 1\n1..0\nKTAP version 1\nok 1 - a b\nok 2\n1..2\n"),
            "+a b +2"
        );
    }
}
