// SPDX-License-Identifier: GPL-2.0
//! Building from a user's own `.config`.

use std::fs;

use crate::sandbox::{succeeded, Sandbox, BASE_CONFIG};

const BUILD: &str = "build-kernel --base-config mine --dry-run";

fn sandbox_with(lines: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.layer(
        "ironheap",
        "tree = 'patched'\nkconfig = 'CONFIG_IRONHEAP=y'\ntest_kconfig = 'CONFIG_NEEDY=m'",
    );
    let start = "# Automatically generated file; DO NOT EDIT.\nCONFIG_RUST_IS_AVAILABLE=y";
    sandbox.write("mine", &format!("{start}\nCONFIG_SMP=y\n{lines}"));
    sandbox
}

/// The resulting `.config`, and what was said of it.
fn configure(sandbox: &Sandbox, options: &str) -> (String, String) {
    let output = succeeded(sandbox.start(&format!("{BUILD}{options}")));
    let config = fs::read_to_string(String::from_utf8(output.stdout).unwrap().trim()).unwrap();
    (config, String::from_utf8(output.stderr).unwrap())
}

#[test]
fn it_is_kept_and_each_change_is_explained() {
    let sandbox = sandbox_with("CONFIG_MINE=m\r\nCONFIG_UNKNOWN=y\r\n");
    let (config, said) = configure(&sandbox, "");
    assert!(config.contains("CONFIG_MINE=m\n") && config.contains("CONFIG_RUST=y\n"));
    for change in [
        "4 changes",
        "CONFIG_IRONHEAP: n -> y: configs/layers/ironheap.toml:3",
        "CONFIG_RUST: n -> y: the allocator is written in Rust",
        "CONFIG_LOCALVERSION: n -> \"-ironheap\"",
        "CONFIG_UNKNOWN: y -> n: this source has no such option",
    ] {
        assert!(said.contains(change), "no `{change}` in:\n{said}");
    }
    assert_eq!(sandbox.take_compiled(), "");
}

#[test]
fn an_abi_option_goes_off_only_with_consent() {
    let sandbox = sandbox_with("CONFIG_MODVERSIONS=y\n");
    let refusal = [
        "cannot build Rust with it (mine:4)",
        "--allow-off MODVERSIONS",
    ];
    sandbox.refuses(BUILD, &refusal);
    let (config, _) = configure(&sandbox, " --allow-off CONFIG_MODVERSIONS");
    assert!(config.contains("# CONFIG_MODVERSIONS is not set"));
    sandbox.refuses(BUILD, &refusal);
}

#[test]
fn so_does_a_protection_that_kconfig_drops_even_once_it_is_built() {
    let sandbox = sandbox_with("CONFIG_MITIGATION_DROPPED=y\n");
    let build = "build-kernel --base-config mine";
    sandbox.refuses(build, &["--allow-off MITIGATION_DROPPED"]);
    assert_eq!(sandbox.take_compiled(), "");
    succeeded(sandbox.start(&format!("{build} --allow-off MITIGATION_DROPPED")));
    sandbox.refuses(build, &["--allow-off MITIGATION_DROPPED"]);
}

#[test]
fn a_fragment_needs_the_same_consent() {
    let sandbox = Sandbox::new();
    sandbox.write(BASE_CONFIG, "CONFIG_RUST=y\nCONFIG_MODVERSIONS=y\n");
    sandbox.refuses(
        "build-kernel",
        &["base.config:2", "--allow-off MODVERSIONS"],
    );
    succeeded(sandbox.start("build-kernel --allow-off MODVERSIONS"));
}

#[test]
fn an_edit_to_it_is_noticed() {
    let sandbox = sandbox_with("CONFIG_MINE=m\n");
    configure(&sandbox, "");
    let text = fs::read_to_string(sandbox.path("mine")).unwrap();
    sandbox.write("mine", &text.replace("MINE=m", "MINE=y"));
    assert!(configure(&sandbox, "").0.contains("CONFIG_MINE=y"));
}
