// SPDX-License-Identifier: GPL-2.0
//! One boot of each profile before the measurements: which layers are in effect in it?

use anyhow::Result;

use super::machine::{Machine, Subject};
use super::sampling;
use crate::guest::Check;
use crate::kernel::Kernel;
use crate::parallel;
use crate::profile::{Layer, Profile};
use crate::results::store::Store;
use crate::results::{Configuration, LayerSummary, Problem};

/// Each subject's configuration, and why it cannot be measured, if it cannot.
pub fn all(
    machine: &Machine,
    store: &Store,
    subjects: &[Subject],
) -> Result<Vec<(Configuration, Option<Problem>)>> {
    let mut layers: Vec<_> = (subjects.iter())
        .flat_map(|subject| &subject.kernel.profile.layers)
        .collect();
    layers.sort_by_key(|layer| &layer.name);
    layers.dedup_by_key(|layer| &layer.name);
    let mut probed = parallel::map(subjects, parallel::guests(), |subject| {
        eprintln!("Checking the layers of {}", subject.name());
        one(machine, store, &subject.kernel, &layers)
    })?;
    let baseline = probed[0].0.clone();
    for (configuration, problem) in &mut probed {
        *problem = problem.take().or(configuration.not_in_effect(&baseline));
    }
    Ok(probed)
}

fn one(
    machine: &Machine,
    store: &Store,
    kernel: &Kernel,
    layers: &[&Layer],
) -> Result<(Configuration, Option<Problem>)> {
    let (profile, config) = (&kernel.profile, kernel.config()?);
    let others: Vec<Layer> = (layers.iter().copied())
        .filter(|layer| !has(profile, layer))
        .cloned()
        .collect();
    let outcome = machine.check(kernel, others.clone());
    let failure = sampling::trouble(&outcome).map(|reason| -> Result<Problem> {
        let log = store.log(&["boot", &profile.name], &outcome.transcript())?;
        Ok(Problem::Failed { reason, log })
    });
    let failure = failure.transpose()?;

    let (mut checks, boot_args) = (outcome.checks, profile.boot_args());
    // A layer without a check is there if all that it sets is.
    for layer in others.iter().filter(|layer| layer.check.is_none()) {
        let holds = layer.sets_anything()
            && layer.requests.hold_in(&config)
            && layer.all_boot_args().all(|word| boot_args.contains(&word));
        let reason = String::new();
        checks.insert(layer.name.clone(), Check { holds, reason });
    }
    let configuration = Configuration {
        profile: profile.name.clone(),
        layers: profile.layers.iter().map(summary).collect(),
        boot_args: boot_args.iter().map(ToString::to_string).collect(),
        checks,
        kconfig: (config.lines().filter(|line| line.starts_with("CONFIG_")))
            .map(String::from)
            .collect(),
    };
    Ok((configuration, failure))
}

/// A layer that only names a tree, as `stock` does, is in every profile on that tree.
fn has(profile: &Profile, layer: &Layer) -> bool {
    profile.layers.iter().any(|own| own.name == layer.name)
        || layer.tree == Some(profile.tree) && !layer.sets_anything()
}

fn summary(layer: &Layer) -> LayerSummary {
    LayerSummary {
        name: layer.name.clone(),
        description: layer.description.clone(),
        has_check: layer.check.is_some() || layer.only_combines(),
        needs_kvm: layer.needs_kvm,
    }
}
