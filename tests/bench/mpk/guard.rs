// SPDX-License-Identifier: GPL-2.0

//! `guard ROUNDS`: opens and closes a group by glibc's `pkey_set`, the C library and a Rust guard
//! in turn, and prints samples for `record.py`.

use mpk::Group;
use std::ffi::{c_char, c_int, c_void, CStr};
use std::hint::black_box;
use std::ptr::null_mut;
use std::time::Instant;

const PAGE: usize = 4096;
const READ_WRITE: c_int = 3;
const PRIVATE_ANONYMOUS: c_int = 0x22;
const DISABLE_ACCESS: c_int = 1;
const RTLD_NOW: c_int = 2;
const SLICES: usize = 21;
const PAIRS_A_SLICE: usize = 2000;
/// Each row's name, how many groups exist, and how many of them take turns.
const ROWS: [(&str, usize, usize); 3] = [
    ("one_group", 1, 1),
    ("four_in_turn", 4, 4),
    ("one_of_100k", 100_000, 1),
];

type Call = extern "C" fn(c_int, c_int) -> c_int;
type Map = extern "C" fn(c_int, *mut c_void, usize, c_int, c_int, c_int, i64) -> isize;

extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// The program has its own copy of libmpk, which also replaces `pkey_set`.
///
/// # Safety
///
/// `F` is the function's type.
unsafe fn function<F>(library: &CStr, name: &CStr) -> F {
    // SAFETY: The names end with a zero, and the caller knows the type.
    unsafe {
        let handle = dlopen(library.as_ptr(), RTLD_NOW);
        let address = dlsym(handle, name.as_ptr());
        assert!(!handle.is_null() && !address.is_null(), "no {name:?}");
        std::mem::transmute_copy(&address)
    }
}

/// The median slice, so that one in which the machine ran something else does not count.
#[inline(never)]
fn nanoseconds<T>(targets: &mut [T], pair: impl Fn(&mut T)) -> f64 {
    let mut slices = [(); SLICES].map(|()| {
        let start = Instant::now();
        for _ in 0..PAIRS_A_SLICE / targets.len() {
            for target in black_box(&mut *targets) {
                pair(target);
            }
        }
        start.elapsed()
    });
    slices.sort();
    slices[SLICES / 2].as_nanos() as f64 / PAIRS_A_SLICE as f64
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rounds = std::env::args().nth(1).ok_or("usage: guard ROUNDS")?;
    let rounds: usize = rounds.parse()?;
    let (glibc, libmpk) = (c"libc.so.6", c"libmpk.so.1");
    // SAFETY: These are the types in the headers.
    let (pkey_alloc, pkey_set, init, map, begin, end) = unsafe {
        (
            function::<Call>(glibc, c"pkey_alloc"),
            function::<Call>(glibc, c"pkey_set"),
            function::<extern "C" fn(f64) -> c_int>(libmpk, c"mpk_init"),
            function::<Map>(libmpk, c"mpk_mmap"),
            function::<Call>(libmpk, c"mpk_begin"),
            function::<extern "C" fn(c_int) -> c_int>(libmpk, c"mpk_end"),
        )
    };
    mpk::init()?;
    let key = pkey_alloc(0, 0);
    assert!(key > 0 && init(-1.0) == 0);

    let (mut groups, mut ids) = (Vec::new(), Vec::new());
    for (row, existing, used) in ROWS {
        for id in ids.len() as c_int..existing as c_int {
            let pages = map(id, null_mut(), PAGE, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
            assert_ne!(pages, -1);
            ids.push(id);
        }
        // Apart from C's, so that their mappings stay merged when these are dropped.
        while groups.len() < existing {
            groups.push(Group::new(PAGE)?);
        }
        for _ in 0..rounds {
            let bare = nanoseconds(&mut vec![key; used], |&mut key| {
                assert!(pkey_set(key, 0) == 0 && pkey_set(key, DISABLE_ACCESS) == 0)
            });
            let c = nanoseconds(&mut ids[..used], |&mut id| {
                assert!(begin(id, READ_WRITE) == 0 && end(id) == 0)
            });
            let rust = nanoseconds(&mut groups[..used], |group| drop(group.write().unwrap()));
            for (way, time) in [("pkey_set", bare), ("C", c), ("Rust", rust)] {
                println!("{way} {row} ns {time:.2}");
            }
        }
    }
    // A row with evictions would not be one of hits.
    assert_eq!(mpk::status()?.evictions, 0);
    Ok(())
}
