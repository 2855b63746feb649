// SPDX-License-Identifier: GPL-2.0
//! `scorecard`: makes each mistake on each profile, in a boot of its own.

mod card;
mod rows;
mod verdict;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

pub use card::Card;
pub use rows::{Row, Rows};
pub use verdict::{Finding, Verdict};

use crate::guest::{Emulator, Options, Outcome};
use crate::kernel::{self, Kernel};
use crate::profile::Profile;
use crate::progress::Countdown;
use crate::project::Project;
use crate::results::store::{Store, Stored};
use crate::results::Origin;
use crate::{flags, host, parallel};
use card::{CardCell, CardRow};

const TIMEOUT: Duration = Duration::from_secs(180);

pub fn main(project: &Project, flags: &flags::Scorecard) -> Result<ExitCode> {
    let profiles = Profile::resolve_all(project, &flags.profiles, Path::new(""))?;
    let rows = Rows::load(project, &flags.rows)?;
    let store = Store::open(&flags.out)?;
    store.earlier::<Card>()?;
    host::require_for_guests(project, &[])?;
    let emulator = Emulator::find(project)?;
    let kernels = kernel::build_all(project, &profiles)?;
    let subjects = (kernels.iter())
        .map(|kernel| Subject::new(project, &emulator, kernel, &rows))
        .collect::<Result<Vec<_>>>()?;

    let trials: Vec<_> = (rows.rows.iter())
        .flat_map(|row| subjects.iter().map(move |subject| (row, subject)))
        .collect();
    let profile_of = |subject: &Subject| subject.kernel.profile.name.clone();
    let guests = parallel::guests();
    let countdown = Countdown::new(
        trials
            .iter()
            .map(|(_, subject)| (profile_of(subject), guests)),
    );
    let cells = parallel::map(&trials, guests, |(row, subject)| {
        let profile = profile_of(subject);
        let title = format!("{} on {profile}", row.name);
        let (finding, outcome) = countdown.step(&profile, &title, || subject.attempt(row));
        Ok(CardCell {
            log: store.log(&["scorecard", &row.name, &profile], &outcome.transcript())?,
            profile,
            finding,
        })
    })?;

    let filled = rows.rows.iter().zip(cells.chunks(subjects.len()));
    let card = Card {
        schema: Card::SCHEMA,
        meta: Origin::of(project, &kernels[0], &emulator),
        profiles: subjects.iter().map(profile_of).collect(),
        rows: filled.map(|(row, cells)| card_row(row, cells)).collect(),
    };
    store.keep_earlier::<Card>()?;
    store.save(&card)?;
    print!("{}", card.table().text());
    eprintln!("Wrote {}", store.folder.join(Card::FILE).display());
    let failed = (trials.iter().zip(&cells)).any(|((row, _), cell)| {
        let expected = row.expect.get(&cell.profile);
        cell.finding.verdict == Verdict::Failed
            && !expected.is_some_and(|it| it.verdicts().contains(&Verdict::Failed))
    });
    Ok(ExitCode::from(u8::from(failed)))
}

fn card_row(row: &Row, cells: &[CardCell]) -> CardRow {
    CardRow {
        name: row.name.clone(),
        class: row.class.clone(),
        mistake: row.mistake.clone(),
        harm: row.harm.clone(),
        cells: cells.to_vec(),
    }
}

/// How a boot differs from its profile's.
#[derive(Default)]
pub struct Variant {
    pub boot_args: Vec<String>,
    /// The layer file whose effect those arguments undo.
    pub off: Option<&'static str>,
    pub emulate: bool,
}

/// A kernel, with the scorecard's module built for it.
pub struct Subject<'a> {
    emulator: &'a Emulator,
    kernel: &'a Kernel,
    rows: &'a Rows,
    modules: Vec<PathBuf>,
}

impl<'a> Subject<'a> {
    pub fn new(
        project: &Project,
        emulator: &'a Emulator,
        kernel: &'a Kernel,
        rows: &'a Rows,
    ) -> Result<Self> {
        Ok(Self {
            emulator,
            kernel,
            rows,
            modules: kernel.build_module(project, &rows.folder)?,
        })
    }

    pub fn attempt(&self, row: &Row) -> (Finding, Outcome) {
        self.attempt_as(row, &Variant::default())
    }

    pub fn attempt_as(&self, row: &Row, variant: &Variant) -> (Finding, Outcome) {
        // With five levels of page tables, KASAN now and then blames an interrupt
        // that arrives while Linux identifies the boot CPU.
        let always = ["kunit.enable=0", "no5lvl"].map(String::from);
        let options = Options {
            command: ["sh", "run.sh", &row.name].map(Into::into).to_vec(),
            directory: Some(self.rows.folder.clone()),
            append: [&always[..], &variant.boot_args, &row.boot_args].concat(),
            emulate: variant.emulate,
            smp: row.cpus.unwrap_or(1),
            modules: self.modules.clone(),
            timeout: Some(TIMEOUT),
            ..Options::default()
        };
        let mut outcome = self.emulator.attempt(self.kernel, &options);
        if let Some(layer) = variant.off {
            outcome.checks.remove(layer);
        }
        let finding = match outcome
            .not_in_effect(&self.kernel.profile)
            .into_iter()
            .next()
        {
            Some(complaint) => Finding::plain(Verdict::NotInEffect, complaint),
            None => verdict::judge(&outcome.console, &outcome.end, &self.rows.detectors),
        };
        (finding, outcome)
    }
}
