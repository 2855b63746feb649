// SPDX-License-Identifier: GPL-2.0
//! Benchmarks by profiles, with each cell set against the baseline.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{ensure, Result};

use super::cell::Cell;
use super::merge::{self, Pool, Source};
use crate::results::{is_size, Better, Configuration, Problem, WALL_SUFFIX};
use crate::suggest;

pub struct Comparison {
    /// The baseline first. Every list of cells has this order.
    pub columns: Vec<Column>,
    pub blocks: Vec<Block>,
    /// These two are the same in all of its files.
    pub accelerator: String,
    pub clock: String,
}

pub struct Column {
    pub profile: String,
    /// Without the baseline's name, if it begins with that.
    pub label: String,
    pub configuration: Option<Configuration>,
    /// Its layers that the baseline lacks.
    pub added: BTreeSet<String>,
}

/// One suite on one clock.
pub struct Block {
    pub suite: String,
    pub description: String,
    /// Emulated wall time, which stands beside instruction counts.
    pub beside: bool,
    pub rows: Vec<Row>,
    /// Of the rows that count.
    pub means: Vec<Cell>,
}

pub struct Row {
    pub benchmark: String,
    pub name: String,
    pub unit: String,
    pub better: Better,
    pub role: Role,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Role {
    Counts,
    Control,
    Part,
}

impl Comparison {
    /// Logs' paths are made relative to `folder`.
    pub fn new(sources: &[Source], baseline: Option<&str>, folder: &Path) -> Result<Self> {
        merge::refuse_mixed_clocks(sources)?;
        merge::refuse_mixed_units(sources)?;
        let columns = columns(sources, baseline)?;
        let entries = sources.iter().flat_map(|source| &source.results.results);
        let (mut blocks, mut seen) = (Vec::<Block>::new(), BTreeSet::new());
        for entry in entries.filter(|entry| seen.insert(&entry.benchmark)) {
            let benchmark = &entry.benchmark;
            let plain = benchmark.strip_suffix(WALL_SUFFIX);
            let name = plain.unwrap_or(benchmark);
            let (suite, name) = name.split_once('/').unwrap_or(("results", name));
            let role = role(sources, benchmark);
            let cells = (columns.iter()).map(|column| {
                cell(
                    sources,
                    [&column.profile, &columns[0].profile],
                    benchmark,
                    folder,
                )
            });
            let mut row = Row {
                benchmark: benchmark.clone(),
                name: name.into(),
                unit: entry.unit.clone(),
                better: entry.better,
                role,
                cells: cells.collect::<Result<_>>()?,
            };
            if role == Role::Part {
                row.cells.iter_mut().for_each(|cell| cell.cost = None);
            }
            let is_home =
                |block: &&mut Block| block.suite == suite && block.beside == plain.is_some();
            match blocks.iter_mut().find(is_home) {
                Some(block) => block.rows.push(row),
                None => blocks.push(Block {
                    suite: suite.into(),
                    description: (sources.iter())
                        .find_map(|source| source.meta().suites.get(suite).cloned())
                        .unwrap_or_default(),
                    beside: plain.is_some(),
                    rows: vec![row],
                    means: Vec::new(),
                }),
            }
        }
        blocks.sort_by_key(|block| block.beside);
        for block in &mut blocks {
            block.rows.sort_by_key(|row| row.role);
            let mean = |column: usize| {
                // A test that names its own rows fails under a name that the others lack.
                let rows = block
                    .counting()
                    .filter(|row| !row.is_absent(0) || !row.is_absent(column));
                Cell::mean(&rows.map(|row| &row.cells[column]).collect::<Vec<_>>())
            };
            block.means = (0..columns.len()).map(mean).collect();
        }
        let meta = sources
            .iter()
            .map(Source::meta)
            .find(|meta| !meta.clock.is_empty());
        Ok(Self {
            columns,
            blocks,
            accelerator: meta
                .map(|it| it.origin.accelerator.clone())
                .unwrap_or_default(),
            clock: meta.map(|it| it.clock.clone()).unwrap_or_default(),
        })
    }

    pub fn cells(&self) -> impl Iterator<Item = (&Block, &Row, &Column, &Cell)> {
        self.blocks.iter().flat_map(move |block| {
            block.rows.iter().flat_map(move |row| {
                let cells = self.columns.iter().zip(&row.cells);
                cells.map(move |(column, cell)| (block, row, column, cell))
            })
        })
    }
}

impl Block {
    pub fn counting(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.role == Role::Counts)
    }

    /// The row that counts and costs most in that column.
    pub fn worst(&self, column: usize) -> Option<&Row> {
        let costs =
            (self.counting()).filter_map(|row| Some((row, row.cells[column].cost.as_ref()?)));
        Some(
            costs
                .max_by(|(_, a), (_, b)| a.value.total_cmp(&b.value))?
                .0,
        )
    }

    pub fn has_mean(&self) -> bool {
        self.counting().count() > 1 && self.means.len() > 1
    }

    pub fn name(&self) -> String {
        let clock = if self.beside {
            " (emulated wall time)"
        } else {
            ""
        };
        format!("{}{clock}", self.suite)
    }

    /// Its rows' unit, if they share one.
    pub fn unit(&self) -> Option<&str> {
        let first = self.rows.first()?;
        let agree = |row: &Row| row.unit == first.unit && row.better == first.better;
        self.rows.iter().all(agree).then_some(&first.unit)
    }

    /// Why every cell of a column lacks a figure, if they all do.
    pub fn common_problem(&self, column: usize) -> Option<&Problem> {
        let mut problems = self
            .rows
            .iter()
            .map(|row| row.cells[column].problem.as_ref());
        let first = problems.next()??;
        problems.all(|other| other == Some(first)).then_some(first)
    }
}

impl Row {
    pub fn is_absent(&self, column: usize) -> bool {
        self.cells[column].median.is_none() && self.cells[column].problem.is_none()
    }

    pub fn label(&self) -> String {
        match self.role {
            Role::Control => format!("{} (control)", self.name),
            _ => self.name.clone(),
        }
    }

    pub fn scale(&self) -> String {
        match self.better {
            Better::Lower => format!("{}, lower is better", self.unit),
            Better::Higher => format!("{}, higher is better", self.unit),
        }
    }
}

fn columns(sources: &[Source], baseline: Option<&str>) -> Result<Vec<Column>> {
    let mut profiles: Vec<&str> = Vec::new();
    for source in sources {
        let configured = source.meta().configurations.iter().map(|it| &it.profile);
        for profile in configured.chain(source.results.results.iter().map(|it| &it.profile)) {
            if !profiles.contains(&profile.as_str()) {
                profiles.push(profile);
            }
        }
    }
    if let Some(chosen) = baseline {
        ensure!(
            profiles.contains(&chosen),
            "the results have no profile `{chosen}`{}; they have: {}",
            suggest::did_you_mean(chosen, profiles.iter().copied()),
            profiles.join(", ")
        );
    }
    let stored = sources.iter().map(|source| source.meta().baseline.as_str());
    let mut candidates = baseline.into_iter().chain(stored).chain(["stock"]);
    let baseline = candidates.find(|name| profiles.contains(name));
    profiles.sort_by_key(|profile| Some(*profile) != baseline);

    let configuration = |profile| (sources.iter()).find_map(|it| it.meta().configuration(profile));
    let layers = |profile| -> BTreeSet<String> {
        match configuration(profile) {
            Some(found) => found
                .layers
                .iter()
                .map(|layer| layer.name.clone())
                .collect(),
            None => str::split(profile, '+').map(String::from).collect(),
        }
    };
    let columns = profiles.iter().map(|&profile| {
        let rest = profile
            .strip_prefix(profiles[0])
            .filter(|rest| rest.starts_with('+'));
        Column {
            profile: profile.into(),
            label: rest
                .filter(|_| profiles[0].contains('+'))
                .unwrap_or(profile)
                .into(),
            configuration: configuration(profile).cloned(),
            added: &layers(profile) - &layers(profiles[0]),
        }
    });
    Ok(columns.collect())
}

fn role(sources: &[Source], benchmark: &String) -> Role {
    let metas = || sources.iter().map(Source::meta);
    if metas().any(|meta| meta.parts.contains(benchmark)) {
        Role::Part
    } else if metas().any(|meta| meta.controls.contains(benchmark)) {
        Role::Control
    } else {
        Role::Counts
    }
}

fn cell(
    sources: &[Source],
    [profile, baseline]: [&str; 2],
    benchmark: &str,
    folder: &Path,
) -> Result<Cell> {
    let Some(pool) = Pool::gather(sources, profile, benchmark) else {
        return Ok(Cell::default());
    };
    let cell = Cell::of(&pool, folder);
    if profile == baseline {
        // Each shard has its own, and a failure in any of them must show.
        let each = (sources.iter()).filter_map(|it| Pool::gather([it], profile, benchmark));
        let mut spoilt = each.filter(|pool| pool.entry.problem.is_some());
        return Ok(spoilt.next().map_or(cell, |pool| Cell::of(&pool, folder)));
    }
    pool.refuse_rivals(sources)?;
    let Some(divisor) = pool.baseline(sources, baseline)? else {
        return Ok(cell);
    };
    let meta = pool.sources[0].meta();
    let mut cell = cell.against(&Cell::of(&divisor, folder), pool.entry.better);
    let theirs = divisor.sources[0].meta().configuration(baseline);
    if let (Some(ours), Some(theirs), None) = (meta.configuration(profile), theirs, &cell.problem) {
        if let Some(problem) = ours.not_in_effect(theirs) {
            return Ok(Cell::spoilt(problem));
        }
        let is_emulated_time = meta.origin.accelerator != "kvm"
            && !meta.origin.is_native()
            && !is_size(&pool.entry.unit);
        cell.needs_kvm = is_emulated_time && ours.needs_kvm(theirs);
    }
    Ok(cell)
}
