// SPDX-License-Identifier: GPL-2.0

//! A damaged module gets an error or a result that reads back, and never a panic.
//!
//! `FUZZ_SEED` and `FUZZ_CASES` choose other cases, and `FUZZ_MODULE` another `.ko` to damage.

use std::{env, fs, panic};

use fastrand::Rng;
use modrewrite::elf::Module;
use modrewrite::{rewrite, Mode};

use crate::compile::DRIVER;

const EDGES: [u64; 8] = [0, 1, 0x7f, 0xff00, 0x7fff_ffff, 1 << 32, 1 << 63, u64::MAX];

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    // The section headers are at the end, and steer everything else.
    let start = if random.u8(..4) == 0 {
        bytes.len() * 7 / 8
    } else {
        0
    };
    let at = random.usize(start..bytes.len());
    let value = match random.u8(..20) {
        0 => return bytes.truncate(at + 1),
        1..=6 => return bytes[at] ^= 1 << random.u8(..8),
        7..=9 => return bytes[at] = random.u8(..),
        10..=14 => random.u64(..64),
        _ => EDGES[random.usize(..EDGES.len())],
    };
    let width = 1 << random.u8(1..=3);
    let field = bytes[at / width * width..].iter_mut().take(width);
    field
        .zip(value.to_le_bytes())
        .for_each(|(old, new)| *old = new);
}

#[test]
fn damage_never_makes_it_panic() {
    let whole = env::var("FUZZ_MODULE").map_or(DRIVER.clone(), |path| fs::read(path).unwrap());
    let first = setting("FUZZ_SEED", 1);
    let (mut accepted, mut refused) = (0, 0);
    for seed in first..first + setting("FUZZ_CASES", 600) {
        let (mut random, mut bytes) = (Rng::with_seed(seed), whole.clone());
        (0..random.u8(1..=4)).for_each(|_| damage(&mut bytes, &mut random));
        let mode = if random.bool() {
            Mode::Move
        } else {
            Mode::Place
        };
        match panic::catch_unwind(|| rewrite(&bytes, mode)) {
            Ok(Ok(rewritten)) => {
                assert!(Module::parse(&rewritten.bytes).is_ok(), "FUZZ_SEED={seed}");
                accepted += 1;
            }
            Ok(Err(_)) => refused += 1,
            Err(_) => panic!("it panicked with FUZZ_SEED={seed}"),
        }
    }
    assert!(
        accepted > 0 && refused > 0,
        "the damage is too light or too heavy to tell anything"
    );
}
