// SPDX-License-Identifier: MIT OR Apache-2.0

//! `cargo bench -p ironheap-mpk-criterion`. Each group of results has its baseline first.

use criterion::Criterion;
use libc::{c_int, c_uint, c_void, MAP_ANONYMOUS, MAP_PRIVATE, PROT_READ, PROT_WRITE};
use mpk::{Group, Protection};
use std::time::Duration;

const PAGE: usize = 4096;

/// Touched pages between two guard pages, so that a change splits and merges nothing.
fn lone_group(pages: usize) -> Group {
    let fence = || {
        let flags = MAP_PRIVATE | MAP_ANONYMOUS;
        // SAFETY: It maps new memory, as large as the group so that it lands beside it.
        unsafe { libc::mmap(std::ptr::null_mut(), pages * PAGE, 0, flags, -1, 0) };
    };
    fence();
    let mut group = Group::new(pages * PAGE).unwrap();
    fence();
    group.write().unwrap().fill(.., 1).unwrap();
    group
}

/// A function that flips that many touched pages between two protections with `mprotect`.
fn plain_flipper(pages: usize) -> impl FnMut() {
    let (mut prot, len) = (PROT_READ | PROT_WRITE, pages * PAGE);
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | libc::MAP_POPULATE;
    // SAFETY: It maps new memory and closes its two ends, which nothing uses.
    let start = unsafe {
        let all = libc::mmap(std::ptr::null_mut(), len + 2 * PAGE, prot, flags, -1, 0);
        libc::mprotect(all, PAGE, 0);
        libc::mprotect(all.add(PAGE + len), PAGE, 0);
        all.add(PAGE)
    };
    move || {
        prot ^= PROT_WRITE;
        // SAFETY: Nothing uses the pages.
        assert_eq!(unsafe { libc::mprotect(start, len, prot) }, 0);
    }
}

/// Takes the groups in turn, changing each one's protection.
fn flipper(groups: &mut [Group]) -> impl FnMut() + '_ {
    let mut call = 0;
    move || {
        let protection = [Protection::READ, Protection::READ_WRITE][call / groups.len() % 2];
        groups[call % groups.len()].protect(protection).unwrap();
        call += 1;
    }
}

fn begin_and_end(criterion: &mut Criterion) {
    type PkeySet = extern "C" fn(c_int, c_uint) -> c_int;
    // SAFETY: That is its type. It is the next one because libmpk has its own.
    let (pkey_set, key) = unsafe {
        let address = libc::dlsym(libc::RTLD_NEXT, c"pkey_set".as_ptr());
        let key = libc::syscall(libc::SYS_pkey_alloc, 0, 0) as c_int;
        assert!(!address.is_null() && key > 0);
        (std::mem::transmute::<*mut c_void, PkeySet>(address), key)
    };
    let mut results = criterion.benchmark_group("begin_end");
    results.bench_function("pkey_set", |it| {
        it.iter(|| pkey_set(key, 0) + pkey_set(key, 1))
    });
    let mut group = lone_group(1);
    results.bench_function("guard", |it| it.iter(|| drop(group.write().unwrap())));
    let _others: Vec<_> = (1..100_000).map(|_| Group::new(PAGE).unwrap()).collect();
    results.bench_function("guard_of_100k", |it| {
        it.iter(|| drop(group.write().unwrap()))
    });
}

fn protect(criterion: &mut Criterion) {
    for pages in [1, 1000] {
        let mut results = criterion.benchmark_group(format!("protect_{pages}"));
        let (mut plain, mut one) = (plain_flipper(pages), [lone_group(pages)]);
        results.bench_function("mprotect", |it| it.iter(&mut plain));
        results.bench_function("hit", |it| it.iter(flipper(&mut one)));
        if pages == 1 {
            let mut many: Vec<_> = (0..64).map(|_| lone_group(pages)).collect();
            let mut miss = flipper(&mut many);
            results.bench_function("miss", |it| it.iter(&mut miss));
        }
    }
}

fn main() -> mpk::Result<()> {
    mpk::init()?;
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .nresamples(10_000)
        .configure_from_args();
    begin_and_end(&mut criterion);
    protect(&mut criterion);
    criterion.final_summary();
    Ok(())
}
