// SPDX-License-Identifier: GPL-2.0
//! The scorecard's cells whose verdict does not rest on chance.

use std::collections::HashSet;

use anyhow::{ensure, Result};

use super::profiles::{EVERY_LAYER, LAYERS_OFF};
use super::results::Case;
use super::rig::Rig;
use crate::parallel;
use crate::scorecard::{Row, Rows, Subject};

/// With the layers on, the mistakes are caught; with them off, the same trials see the harm.
pub const PROFILES: [&str; 2] = ["full", "only_lists"];

/// The manual's other columns, which take further images.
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
    let subject = Subject::new(rig.project, &emulator, &kernel, &rows)?;
    let expecting: Vec<_> = (extent.choose(&rows.rows).into_iter())
        .filter(|row| row.name.contains(case.unwrap_or_default()))
        .filter_map(|row| Some((row, row.expect.get(profile)?.verdicts())))
        .collect();
    parallel::map(&expecting, parallel::guests(), |(row, expected)| {
        let check = || {
            let (finding, _) = subject.attempt(row);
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
    use crate::results::store::Stored;
    use crate::scorecard::Card;

    fn row(name: &str, class: &str, ours: &str) -> Row {
        toml::from_str(&format!(
            "name = '{name}'\nclass = '{class}'\nmistake = ''\nharm = ''\n\
             expect = {{ stock = 'harmed', full = '{ours}' }}"
        ))
        .unwrap()
    }

    /// The manual's tables are drawn from those files.
    #[test]
    fn the_manual_prints_only_what_is_expected() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let rows = Rows::read(&root).unwrap().rows;
        let cards = ["scorecard-core", "scorecard-layers"]
            .map(|name| Card::load(&root.join(format!("docs/figures/{name}.json"))).unwrap());
        let cells = || cards.iter().flat_map(Card::cells);
        let tested = [&PROFILES[..], &SLOW_PROFILES].concat();
        let mut unexpected = Vec::new();
        for (printed, cell) in cells() {
            let (name, profile, verdict) = (&printed.name, &cell.profile, cell.finding.verdict);
            assert!(tested.contains(&&**profile), "no test tries {profile}");
            let row = rows.iter().find(|row| row.name == *name);
            let expected = row.and_then(|row| row.expect.get(profile));
            if !expected.is_some_and(|it| it.verdicts().contains(&verdict)) {
                unexpected.push(format!("{name} on {profile}: {}", verdict.name()));
            }
        }
        assert!(unexpected.is_empty(), "no `expect` has {unexpected:#?}");

        let on_full = cells().filter(|(_, cell)| cell.profile == "full");
        assert_eq!(
            Vec::from_iter(on_full.map(|(row, _)| &row.name)),
            Vec::from_iter(rows.iter().map(|row| &row.name))
        );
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
