// SPDX-License-Identifier: GPL-2.0
//! Building from a user's own `.config`.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use deko::write::{AnyEncoder, Compression};
use deko::Format;
use xtask::files;

use crate::sandbox::{image_of, succeeded, Sandbox, BASE_CONFIG};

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

/// What Kconfig writes, less the heading and the compiler's name.
fn generated() -> String {
    let options = |number| format!("CONFIG_HAVE_{number}=y\n# CONFIG_OFF_{number} is not set\n");
    let options: String = (0..300).map(options).collect();
    format!("CONFIG_RUST_IS_AVAILABLE=y\nCONFIG_SMP=y\n{options}")
}

fn packed(format: Format, content: &[u8]) -> Vec<u8> {
    let mut encoder = AnyEncoder::new(Vec::new(), format, Compression::Fast).unwrap();
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

const FORMATS: [Format; 4] = [Format::Gz, Format::Xz, Format::Zstd, Format::Bz];

#[test]
fn it_is_known_without_its_heading_and_a_fragment_is_not_taken_for_it() {
    let sandbox = sandbox_with(&generated());
    let (with_heading, _) = configure(&sandbox, "");
    sandbox.write("mine", &generated());
    assert_eq!(configure(&sandbox, "").0, with_heading);

    sandbox.layer("ironheap", "tree = 'patched'");
    for fragment in ["CONFIG_SMP=y\nCONFIG_HAVE_ONE=y\n", "#\n"] {
        sandbox.write("mine", fragment);
        assert!(!configure(&sandbox, "").1.contains("your configuration"));
    }
    sandbox.write("mine", "");
    sandbox.refuses(BUILD, &["mine is empty"]);
}

#[test]
fn it_is_refused_without_the_lines_that_say_what_is_off() {
    let sandbox = sandbox_with("");
    let stripped = generated().replace("# CONFIG", "# ");
    for rest in [
        "",
        "CONFIG_CC_VERSION_TEXT=\"gcc\"",
        "# Automatically generated file; DO NOT EDIT.",
        "# CONFIG_ADDED_LATER is not set",
    ] {
        sandbox.write("mine", &format!("{stripped}{rest}"));
        sandbox.refuses(
            BUILD,
            &["mine is a whole", "lost its `# CONFIG_NAME is not set`"],
        );
    }
}

#[test]
fn it_may_be_compressed_under_any_name_or_lie_in_a_folder() {
    let sandbox = sandbox_with("CONFIG_MINE=m\n");
    let plain = fs::read(sandbox.path("mine")).unwrap();
    let (expected, _) = configure(&sandbox, "");
    for format in FORMATS {
        let whole = packed(format, &plain);
        files::write(&sandbox.path("mine"), &whole).unwrap();
        assert_eq!(configure(&sandbox, "").0, expected, "{format:?}");
        files::write(&sandbox.path("mine"), &whole[..whole.len() - 9]).unwrap();
        sandbox.refuses(BUILD, &["cannot read mine"]);
    }

    sandbox.remove("mine");
    sandbox.write("mine/Makefile", "");
    sandbox.refuses(BUILD, &["mine is a folder with no .config"]);
    files::write(&sandbox.path("mine/.config"), plain).unwrap();
    assert_eq!(configure(&sandbox, "").0, expected);
}

#[test]
fn unpacking_stops_at_the_limit() {
    let sandbox = sandbox_with("");
    // To read on would be to find that it is cut short.
    let bomb = packed(Format::Zstd, &vec![b'#'; 64 << 20]);
    files::write(&sandbox.path("mine"), &bomb[..bomb.len() - 9]).unwrap();
    sandbox.refuses(BUILD, &["mine is over the limit of 4 MiB"]);
}

#[test]
fn the_change_of_compiler_is_listed() {
    let (_, said) = configure(&sandbox_with("CONFIG_GCC_VERSION=120200\n"), "");
    assert!(
        said.contains("the compiler: GCC 12.2.0 -> clang 22.1.0"),
        "{said}"
    );
    let (_, said) = configure(&sandbox_with("CONFIG_CLANG_VERSION=220100\n"), "");
    assert!(!said.contains("the compiler"), "{said}");
}

#[test]
fn a_conflict_is_not_called_a_dependency() {
    let sandbox = sandbox_with("CONFIG_PREEMPT_RT=y\nCONFIG_RIVAL=y\n");
    sandbox.write(
        "linux/Kconfig",
        "config RIVAL\n\tbool \"a\"\n\tdepends on !IRONHEAP\n",
    );
    sandbox.refuses(
        BUILD,
        &["CONFIG_PREEMPT_RT=y: the allocator cannot work with it"],
    );
    let (_, said) = configure(&sandbox, " --allow-off PREEMPT_RT");
    let change = "CONFIG_RIVAL: y -> n: it cannot be on with CONFIG_IRONHEAP=y";
    assert!(said.contains(change), "{said}");
}

#[test]
fn it_may_come_through_a_pipe() {
    let sandbox = sandbox_with("CONFIG_MINE=m\n");
    let mut xtask = sandbox.xtask("build-kernel --base-config /dev/stdin --dry-run");
    let mut xtask = xtask.stdin(Stdio::piped()).spawn().unwrap();
    let text = fs::read(sandbox.path("mine")).unwrap();
    xtask.stdin.take().unwrap().write_all(&text).unwrap();
    assert_eq!(image_of(xtask), configure(&sandbox, "").0);
}
