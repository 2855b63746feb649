// SPDX-License-Identifier: GPL-2.0

//! Canaries and dice. The secrets are fixed, so the statistics are the same on every run.

use ironheap_base::Address;
use ironheap_spatial::{dice, Canaries, DICE_STEP};
use std::collections::BTreeSet;

const SECRETS: [[u64; 2]; 3] = [
    [0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7344],
    [0xa409_3822_299f_31d0, 0x1319_8a2e_0370_7344],
    [0x243f_6a88_85a3_08d3, 0x082e_fa98_ec4e_6c89],
];

fn neighbours() -> impl Iterator<Item = Address> {
    (0..4096).map(|index| Address(0xffff_a000_0020_0000 + index * 32))
}

fn canaries(secret: [u64; 2]) -> impl Iterator<Item = u64> {
    neighbours().map(move |object| Canaries::new(secret).of(object))
}

#[test]
fn no_terminator_text_or_minus_one_passes_for_a_canary() {
    // Even if the secret is as poor as can be.
    for secret in SECRETS.into_iter().chain([[0; 2], [u64::MAX; 2]]) {
        for [first, second, ..] in canaries(secret).map(u64::to_le_bytes) {
            assert!(!first.is_ascii() && first != 0xff, "{first:#x}");
            assert_eq!(second, 0, "a string would go on");
        }
    }
}

#[test]
fn a_canary_of_one_byte_takes_all_64_values() {
    for secret in SECRETS {
        let firsts = BTreeSet::from_iter(canaries(secret).map(|canary| canary as u8));
        assert_eq!(firsts.len(), 64);
    }
}

#[test]
fn canaries_differ_by_address_and_by_either_word_of_the_secret() {
    let all = BTreeSet::from_iter(SECRETS.into_iter().flat_map(canaries));
    assert_eq!(all.len(), SECRETS.len() * neighbours().count());
}

/// The top four bits, which choose among 16 slots, of a CPU's throws from `count` on.
fn throws(count: u64) -> Vec<usize> {
    let counts = (0..1 << 16).map(|step| count.wrapping_add(DICE_STEP.wrapping_mul(step)));
    counts.map(|count| (dice(count) >> 28) as usize).collect()
}

/// Pearson's test, to four standard deviations.
#[track_caller]
fn assert_uniform(kinds: usize, samples: impl Iterator<Item = usize>) {
    let mut counts = vec![0.0; kinds];
    samples.for_each(|sample| counts[sample] += 1.0);
    let expected = counts.iter().sum::<f64>() / kinds as f64;
    let chi_squared: f64 = (counts.iter().map(|n| (n - expected).powi(2) / expected)).sum();
    let freedom = (kinds - 1) as f64;
    assert!(
        chi_squared < freedom + 4.0 * (2.0 * freedom).sqrt(),
        "{chi_squared}"
    );
}

#[test]
fn each_throw_is_equally_likely() {
    for count in [0, SECRETS[0][0], SECRETS[1][0]] {
        assert_uniform(16, throws(count).into_iter());
    }
}

#[test]
fn one_throw_says_nothing_of_the_next() {
    for count in [0, SECRETS[0][0], SECRETS[1][0]] {
        let throws = throws(count);
        assert_uniform(256, throws.chunks(2).map(|pair| pair[0] * 16 + pair[1]));
    }
}
