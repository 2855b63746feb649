// SPDX-License-Identifier: GPL-2.0
//! The order of the boots, and which of them may share the host.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::OnceLock;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result};

use super::machine::{Machine, Subject};
use super::results::Results;
use super::series::Series;
use super::suite::Boot;
use crate::flags::Clock;

/// Each guest may take a gibibyte of the host's memory.
const MAX_GUESTS: usize = 4;

struct Job<'a> {
    series: &'a Series<'a>,
    boot: &'a Boot,
    subject: &'a Subject,
}

pub fn measure(machine: &Machine, subjects: &[Subject], plan: &[Series]) -> Result<Results> {
    let jobs = interleave(subjects, plan);
    let (total, started, start) = (jobs.len(), AtomicUsize::new(0), Instant::now());
    let run = |job: &Job<'_>| {
        let (suite, profile) = (&job.series.suite.name, &job.subject.kernel.profile.name);
        eprintln!(
            "[{}/{total}, {} s] {suite} on {profile}: {}",
            started.fetch_add(1, Ordering::Relaxed) + 1,
            start.elapsed().as_secs(),
            job.series.measure()
        );
        machine
            .measure(job.subject, job.series, job.boot)
            .with_context(|| format!("suite `{suite}` failed on `{profile}`"))
    };

    // Only wall time depends on the host's load, so only it needs the host to itself.
    let (alone, shared): (Vec<_>, Vec<_>) = jobs
        .into_iter()
        .partition(|job| job.series.clock == Some(Clock::Wall));
    let cores = thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MAX_GUESTS);

    let mut results = Results::default();
    for (jobs, guests) in [(shared, cores), (alone, 1)] {
        for (job, samples) in jobs.iter().zip(map_on_threads(&jobs, guests, run)?) {
            for (row, sample) in job.boot.all_rows().zip(samples) {
                results.record(&job.subject.kernel.profile.name, job.series, row, sample);
            }
        }
    }
    Ok(results)
}

/// Profiles take turns, so that a change in the host's load falls on all alike.
fn interleave<'a>(subjects: &'a [Subject], plan: &'a [Series]) -> Vec<Job<'a>> {
    let mut jobs = Vec::new();
    let runs = |series: &Series| series.suite.runs.get();
    let rounds = 0..plan.iter().map(runs).max().unwrap_or(0);
    for series in rounds.flat_map(|round| plan.iter().filter(move |series| round < runs(series))) {
        for boot in &series.suite.boots {
            jobs.extend(subjects.iter().map(|subject| Job {
                series,
                boot,
                subject,
            }));
        }
    }
    jobs
}

/// Keeps the order of `items`, and starts no more of them after a failure.
fn map_on_threads<T: Sync, U: Send + Sync>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let outcomes: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let worker = || loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let Some(item) = items.get(index) else { break };
        if outcomes[index].get_or_init(|| work(item)).is_err() {
            next.store(items.len(), Ordering::Relaxed);
        }
    };
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(worker);
        }
    });
    outcomes
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect()
}

#[cfg(test)]
mod tests {
    use anyhow::ensure;

    use super::*;

    #[test]
    fn results_keep_their_order() {
        let items: Vec<u32> = (0..100).collect();
        assert_eq!(map_on_threads(&items, 4, |&item| Ok(item)).unwrap(), items);
    }

    #[test]
    fn a_failure_stops_the_rest() {
        let calls = AtomicUsize::new(0);
        let outcome = map_on_threads(&[1, 2, 3], 1, |&item| {
            calls.fetch_add(1, Ordering::Relaxed);
            ensure!(item != 2, "item {item} failed");
            Ok(())
        });
        assert_eq!(outcome.unwrap_err().to_string(), "item 2 failed");
        assert_eq!(calls.into_inner(), 2);
    }
}
