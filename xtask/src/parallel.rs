// SPDX-License-Identifier: GPL-2.0
//! Running several guests at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::OnceLock;
use std::thread;

use anyhow::Result;

/// Each guest may take a gibibyte of the host's memory.
const MAX_GUESTS: usize = 4;

pub fn guests() -> usize {
    thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MAX_GUESTS)
}

/// Keeps the order of `items`, and starts no more of them after a failure.
pub fn map<T: Sync, U: Send + Sync>(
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
        assert_eq!(map(&items, 4, |&item| Ok(item)).unwrap(), items);
    }

    #[test]
    fn a_failure_stops_the_rest() {
        let calls = AtomicUsize::new(0);
        let outcome = map(&[1, 2, 3], 1, |&item| {
            calls.fetch_add(1, Ordering::Relaxed);
            ensure!(item != 2, "item {item} failed");
            Ok(())
        });
        assert_eq!(outcome.unwrap_err().to_string(), "item 2 failed");
        assert_eq!(calls.into_inner(), 2);
    }
}
