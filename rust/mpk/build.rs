// SPDX-License-Identifier: MIT OR Apache-2.0

fn main() {
    // A signal handler and a thread destructor point into the library, so `dlclose` must leave it.
    println!("cargo:rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo:rerun-if-changed=build.rs");
}
