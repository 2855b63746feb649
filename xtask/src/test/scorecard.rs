// SPDX-License-Identifier: GPL-2.0
//! The scorecard's cells whose verdict does not rest on chance.

use std::collections::HashSet;

use anyhow::{ensure, Result};

use super::profiles::{EVERY_LAYER, LAYERS_OFF};
use super::results::Case;
use super::rig::Rig;
use crate::parallel;
use crate::scorecard::{Row, Rows, Subject, Variant, Verdict};

/// With the layers on, the mistakes are caught; with them off, the same trials see the harm.
pub const PROFILES: [&str; 2] = ["full", "only_lists"];

/// The manual's other columns, which take further images.
pub const SLOW_PROFILES: [&str; 6] = [
    "ironheap",
    "spatial",
    "stock",
    "stock+slub_debug",
    "stock+kfence",
    "stock+random_kmalloc_caches",
];

/// The gates of `ksmap` that `full` does not choose. Each is tried on that layer's rows.
pub const GATE_PROFILES: [&str; 2] = ["ksmap_pks", "ksmap_private"];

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
        _ if gate_of(profile).is_some() => EVERY_LAYER,
        other => other,
    }
}

fn gate_of(profile: &str) -> Option<&str> {
    (profile.strip_prefix("ksmap_")).filter(|_| GATE_PROFILES.contains(&profile))
}

/// A gate must do as well as `full`'s, unless the row says otherwise.
fn expected_of<'a>(row: &'a Row, profile: &str) -> Option<&'a [Verdict]> {
    let as_on_full = gate_of(profile).is_some() && row.part == "ksmap";
    let fallback = row.expect.get("full").filter(|_| as_on_full);
    Some(row.expect.get(profile).or(fallback)?.verdicts())
}

/// A gate is tried in the default mode, where that protects enough.
fn variant_for(row: &Row, profile: &str) -> Variant {
    let Some(gate) = gate_of(profile) else {
        return Variant::default();
    };
    let mode = if row.needs_ksmap_all { "all" } else { "cred" };
    Variant {
        boot_args: vec![
            format!("ironheap.ksmap={mode}"),
            format!("ironheap.ksmap_gate={gate}"),
        ],
        off: (!row.needs_ksmap_all).then_some("ksmap_all"),
        // Few real CPUs have it.
        emulate: gate == "pks",
    }
}

pub fn run(rig: &Rig, profile: &str, extent: Extent, case: Option<&str>) -> Result<Vec<Case>> {
    let (kernel, emulator) = (rig.kernel(kernel_for(profile))?, rig.emulator()?);
    let rows = Rows::load(rig.project, &[])?;
    let subject = Subject::new(rig.project, &emulator, &kernel, &rows)?;
    let expecting: Vec<_> = (extent.choose(&rows.rows).into_iter())
        .filter(|row| row.name.contains(case.unwrap_or_default()))
        .filter_map(|row| Some((row, expected_of(row, profile)?)))
        .collect();
    parallel::map(&expecting, parallel::guests(), |(row, expected)| {
        let check = || {
            let (finding, _) = subject.attempt_as(row, &variant_for(row, profile));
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
    use std::collections::BTreeSet;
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
        let cards = ["scorecard-core", "scorecard-layers", "scorecard-spatial"]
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
            BTreeSet::from_iter(on_full.map(|(row, _)| &row.name)),
            BTreeSet::from_iter(rows.iter().map(|row| &row.name))
        );
    }

    #[test]
    fn a_gate_is_held_to_full_on_the_rows_of_ksmap() {
        let mut row = row("flags", "gate", "caught");
        assert_eq!(expected_of(&row, "ksmap_pks"), None);
        row.part = "ksmap".into();
        let own = toml::Value::from("harmless").try_into().unwrap();
        row.expect.insert("ksmap_private".into(), own);
        for (profile, verdict) in [
            ("ksmap_pks", Verdict::Caught),
            ("ksmap_private", Verdict::Harmless),
        ] {
            assert_eq!(expected_of(&row, profile), Some(&[verdict][..]));
        }
        assert_eq!(expected_of(&row, "ironheap"), None);
    }

    #[test]
    fn a_gate_is_tried_under_all_only_if_the_row_needs_it() {
        let mut row = row("map", "metadata", "caught");
        let arguments = |row: &Row, profile| variant_for(row, profile).boot_args.join(" ");
        assert_eq!(arguments(&row, "full"), "");
        assert_eq!(
            arguments(&row, "ksmap_pks"),
            "ironheap.ksmap=cred ironheap.ksmap_gate=pks"
        );
        row.needs_ksmap_all = true;
        assert_eq!(
            arguments(&row, "ksmap_private"),
            "ironheap.ksmap=all ironheap.ksmap_gate=private"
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
