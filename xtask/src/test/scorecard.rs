// SPDX-License-Identifier: GPL-2.0
//! The scorecard's cells whose verdict does not rest on chance.

use std::collections::HashSet;

use anyhow::{ensure, Result};

use super::results::Case;
use super::rig::Rig;
use super::{EVERY_LAYER, LAYERS_OFF};
use crate::parallel;
use crate::scorecard::{Bench, Row, Rows};

/// With the layers on, the mistakes are caught; with them off, the same trials see the harm.
pub const PROFILES: [&str; 2] = ["full", "only_lists"];

/// The README's other columns, which take further images.
pub const SLOW_PROFILES: [&str; 4] = ["ironheap", "stock", "stock+slub_debug", "stock+kfence"];

#[derive(Clone, Copy)]
pub enum Extent {
    EveryRow,
    /// The first in which two profiles differ, so that it shows a protection and its control.
    OneOfEachClass,
}

impl Extent {
    fn choose(self, rows: &[Row]) -> Vec<&Row> {
        let mut classes = HashSet::new();
        (rows.iter())
            .filter(|row| match self {
                Self::EveryRow => true,
                Self::OneOfEachClass => profiles_differ(row) && classes.insert(&row.class),
            })
            .collect()
    }
}

fn profiles_differ(row: &Row) -> bool {
    let mut verdicts = row.expect.values().map(|expected| expected.verdicts());
    let first = verdicts.next();
    verdicts.any(|other| Some(other) != first)
}

/// The kernel that `profile`'s cells are tried on.
pub fn kernel_for(profile: &str) -> &str {
    match profile {
        "full" => EVERY_LAYER,
        "only_lists" => LAYERS_OFF,
        other => other,
    }
}

pub fn run(rig: &Rig, profile: &str, extent: Extent, case: Option<&str>) -> Result<Vec<Case>> {
    let (kernel, emulator) = (rig.kernel(kernel_for(profile))?, rig.emulator()?);
    let rows = Rows::load(rig.project, &[])?;
    let bench = Bench::new(rig.project, &emulator, &kernel, &rows)?;
    let expecting: Vec<_> = (extent.choose(&rows.rows).into_iter())
        .filter(|row| row.name.contains(case.unwrap_or_default()))
        .filter_map(|row| Some((row, row.expect.get(profile)?.verdicts())))
        .collect();
    parallel::map(&expecting, parallel::guests(), |(row, expected)| {
        let check = || {
            let (finding, _) = bench.attempt(row);
            ensure!(
                expected.contains(&finding.verdict),
                "expected {expected:?}, got {finding:?}"
            );
            Ok(())
        };
        Ok(Case::from_result(&row.name, check()))
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::files;

    fn row(name: &str, class: &str, ours: &str) -> Row {
        toml::from_str(&format!(
            "name = '{name}'\nclass = '{class}'\nmistake = ''\nharm = ''\n\
             expect = {{ stock = 'harmed', full = '{ours}' }}"
        ))
        .unwrap()
    }

    /// Each table under "What it stops", with a cell for each profile in its heading.
    #[test]
    fn the_readme_prints_only_what_is_expected() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let rows = Rows::read(&root.join("tests/scorecard")).unwrap().rows;
        let readme = files::read_text(&root.join("README.md")).unwrap();
        let section = readme
            .split("\n## ")
            .find(|it| it.starts_with("What it stops"));
        let (mut profiles, mut printed) = (Vec::new(), 0);
        for line in section.unwrap().lines().filter(|it| it.starts_with("| ")) {
            let plain = line.replace(['`', '*', '\\'], "");
            let mut cells = plain.split('|').map(str::trim).filter(|it| !it.is_empty());
            let mistake = cells.next().unwrap();
            if mistake == "Mistake" {
                let whole = |it: &str| {
                    it.strip_prefix('+')
                        .map_or(it.into(), |it| format!("stock+{it}"))
                };
                profiles = cells.map(whole).collect();
                continue;
            }
            for (profile, cell) in profiles.iter().zip(cells) {
                assert!([&PROFILES[..], &SLOW_PROFILES]
                    .concat()
                    .contains(&profile.as_str()));
                let row = rows
                    .iter()
                    .find(|row| row.mistake.replace('`', "") == mistake);
                let expected = row.and_then(|row| row.expect.get(profile));
                let verdicts = expected.map_or(&[][..], |it| it.verdicts());
                let cell = cell.replace("not judged", "failed");
                assert!(
                    verdicts.iter().any(|it| it.name() == cell),
                    "{mistake} on {profile}"
                );
                printed += usize::from(profile == "full");
            }
        }
        assert_eq!(printed, rows.len());
    }

    #[test]
    fn a_class_is_shown_by_its_first_protection() {
        let rows = [
            row("hole", "frees", "harmed"),
            row("double", "frees", "caught"),
            row("interior", "frees", "caught"),
            row("forged", "lists", "caught"),
        ];
        let names =
            |extent: Extent| Vec::from_iter(extent.choose(&rows).iter().map(|it| &*it.name));
        assert_eq!(names(Extent::OneOfEachClass), ["double", "forged"]);
        assert_eq!(names(Extent::EveryRow).len(), rows.len());
    }
}
