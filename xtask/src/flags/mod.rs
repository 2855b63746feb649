// SPDX-License-Identifier: GPL-2.0
//! The command line.

mod modules;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{ensure, Context};
use clap::{value_parser, Args, CommandFactory, FromArgMatches, Parser, Subcommand};

pub use modules::{Module, Modules};

use crate::process::env_path;

pub const DEFAULT_OUT: &str = "bench-results";

/// Builds, boots, tests and measures Ironheap kernels.
#[derive(Parser)]
#[command(name = "ironheap", version)]
pub struct Xtask {
    #[command(flatten)]
    pub common: Common,
    #[command(subcommand)]
    pub command: Command,
}

impl Xtask {
    /// Parses the command line. Its help calls the program what the user has called it.
    pub fn read() -> Self {
        let mut command = Self::command();
        if env_path("CARGO_MANIFEST_DIR").is_some() {
            command = command.bin_name("cargo xtask");
        }
        Self::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// Install what is missing, showing each command first
    #[arg(long, global = true)]
    pub install: bool,
    /// A Linux 6.12 source [default: $IRONHEAP_KERNEL_SRC, else the distribution's]
    #[arg(long, global = true, value_name = "TREE_OR_TARBALL")]
    pub kernel_src: Option<PathBuf>,
    /// A whole .config or its folder, or Kconfig lines to merge onto tinyconfig [default: configs/base.config]
    #[arg(long, global = true, value_name = "FILE")]
    pub base_config: Option<PathBuf>,
    /// Security or ABI options of that configuration that may be turned off, such as MODVERSIONS
    #[arg(long, global = true, value_name = "A,B", value_delimiter = ',')]
    pub allow_off: Vec<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// List each tool, its version and what is wrong
    Doctor,
    /// Build a kernel and print the path of its image
    BuildKernel(BuildKernel),
    /// Boot a kernel and run a program of the host in it, as root
    Run(Run),
    /// Run the host, compile-fail and guest tests
    Test(Test),
    /// Check the format, style and structure of our files, and our patches
    Lint(Lint),
    /// Show what the cache holds, and free it
    Clean(Clean),
    /// Measure profiles against a baseline
    QemuBench(QemuBench),
    /// Find out which mistakes each profile stops
    Scorecard(Scorecard),
    /// Compare and draw stored results
    Report(Report),
    /// Write the results that are stored in docs/figures into the manual
    Figures(Figures),
    /// Run suites on this machine's own kernel, as root
    Bench(Bench),
    /// Make the patch series and the packages
    Dist(Dist),
    /// Build the rustdoc of the crates and of the kernel's Rust API
    Doc,
}

#[derive(Args)]
pub struct BuildKernel {
    /// Layer files, by name or by path, joined by `+`
    #[arg(long, default_value = "ironheap")]
    pub profile: String,
    /// Only configure it, and print the path of its .config
    #[arg(long)]
    pub dry_run: bool,
    /// Only compile mm/ironheap, and print the path of the tree
    #[arg(long, conflicts_with = "dry_run")]
    pub check: bool,
}

#[derive(Args)]
pub struct Dist {
    /// What to make [default: everything]
    pub parts: Vec<Part>,
    /// The kernel to package
    #[arg(long, default_value = "distro")]
    pub profile: String,
    /// Also check that the series applies to this 6.12.y source
    #[arg(long, value_name = "TREE_OR_TARBALL")]
    pub check: Vec<PathBuf>,
    /// Turn this folder of `git format-patch` output back into our patches and files
    #[arg(long, value_name = "DIR", conflicts_with_all = ["check", "out", "profile"])]
    pub import: Option<PathBuf>,
    /// Only print what --import would change
    #[arg(long, requires = "import")]
    pub dry_run: bool,
    /// The folder for the results
    #[arg(long, value_name = "DIR", default_value = "dist")]
    pub out: PathBuf,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    /// Patches for `git am`
    Series,
    /// Debian packages of the kernel's image and headers
    Kernel,
    /// Debian packages of libmpk
    Mpk,
    /// A Debian package of this program
    Tool,
    /// A tarball that runs the suites on a booted machine
    Bundle,
}

#[derive(Args)]
pub struct Bench {
    /// What the results call this kernel [default: its release]
    #[arg(long)]
    pub name: Option<String>,
    /// Suites, by name or by path, or `all`
    #[arg(
        long,
        value_name = "X,Y",
        value_delimiter = ',',
        default_value = "syscalls"
    )]
    pub suites: Vec<String>,
    /// Samples of each row [default: the suite's, usually 5]
    #[arg(long, value_name = "N")]
    pub runs: Option<std::num::NonZeroU16>,
    /// How many times the operations of an emulated guest to make
    #[arg(long, value_name = "N", default_value_t = crate::bench::REAL_CPU_SCALE,
          value_parser = value_parser!(u32).range(1..=10_000))]
    pub scale: u32,
    /// The folder for results.json [default: bench-results/NAME]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Run {
    /// Layer files, by name or by path, joined by `+`
    #[arg(long, default_value = "ironheap")]
    pub profile: String,
    /// More kernel arguments
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    pub append: Vec<String>,
    /// QEMU's CPU model [default: host with KVM, else max]
    #[arg(long, value_name = "MODEL")]
    pub cpu: Option<String>,
    /// Number of CPUs [default: 2, or 1 on a counted clock, and at least one for each node]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=255))]
    pub smp: Option<u32>,
    /// Number of NUMA nodes, which share the CPUs and the memory evenly
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=64))]
    pub numa: u32,
    /// Memory, such as 512M or 2G
    #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = parse_mebibytes)]
    pub memory: u64,
    /// Emulate, and make a guest nanosecond one instruction
    #[arg(long)]
    pub icount: bool,
    /// `cycles` says at the end where the command's modelled cycles went; `instructions` is --icount
    #[arg(long, conflicts_with = "icount")]
    pub clock: Option<Clock>,
    /// Give up after this long, with status 125
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..))]
    pub timeout: Option<u64>,
    /// Write the kernel's log here
    #[arg(long, value_name = "FILE")]
    pub console: Option<PathBuf>,
    /// A new or empty folder, where what the guest writes reaches the host
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Wait for gdb before the first instruction
    #[arg(long)]
    pub gdb: bool,
    #[command(flatten)]
    pub modules: Modules,
    /// Plug in a network card that reaches only the guest's others, or a blank disk
    #[arg(long, value_name = "NAME")]
    pub device: Vec<crate::guest::Device>,
    /// A program of the host and its arguments [default: a shell]
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Test {
    /// A test's name or part of one, with `*` for anything; TEST::CASE narrows cargo and KUnit tests
    pub filter: Option<String>,
    /// Use this kernel in place of each test's own
    #[arg(long)]
    pub profile: Option<String>,
    /// Print the names of the tests and run nothing
    #[arg(long)]
    pub list: bool,
    /// Also run the slow tests and every row of the scorecard, as a filter does
    #[arg(long, conflicts_with = "soak")]
    pub all: bool,
    /// Run the long stress tests instead of the others
    #[arg(long)]
    pub soak: bool,
    /// How long each soak lasts
    #[arg(long, value_name = "SECONDS", default_value_t = 600, requires = "soak",
          value_parser = value_parser!(u64).range(1..=31_536_000))]
    pub duration: u64,
}

#[derive(Args)]
pub struct QemuBench {
    /// The profiles to compare; the first is the baseline [default: stock,ironheap]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub profiles: Vec<String>,
    /// Suites, by name or by path, or `all` [default: slab,syscalls]
    #[arg(long, value_name = "X,Y", value_delimiter = ',')]
    pub suites: Vec<String>,
    /// Take the defaults of those two from a preset, such as `study`
    #[arg(long, value_name = "NAME")]
    pub preset: Option<String>,
    /// Samples of each row, each from a boot of its own [default: the suite's, else 3 in cycles or 5]
    #[arg(long, value_name = "N")]
    pub runs: Option<std::num::NonZeroU16>,
    /// What to measure time in [default: wall with KVM, else cycles]
    #[arg(long)]
    pub clock: Option<Clock>,
    /// Leave out the boots that find each row's peak of kernel memory
    #[arg(long)]
    pub no_peaks: bool,
    /// Measure only this share of the matrix, and its baseline
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    pub shard: Option<Shard>,
    /// The folder for results.json and the report; an interrupted run there resumes
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    pub out: PathBuf,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Scorecard {
    /// The profiles to try
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        default_value = "stock,stock+slub_debug,stock+kfence,stock+kasan,ironheap"
    )]
    pub profiles: Vec<String>,
    /// Rows, by name or by part, such as `core` or `ksmap` [default: all]
    #[arg(long, value_name = "X,Y", value_delimiter = ',')]
    pub rows: Vec<String>,
    /// The folder for scorecard.json and the logs
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    pub out: PathBuf,
}

#[derive(Args)]
pub struct Figures {
    /// Change nothing, and fail if a page is out of date
    #[arg(long)]
    pub check: bool,
}

#[derive(Args)]
pub struct Report {
    /// Files of results, a scorecard.json, or folders that hold them
    #[arg(required = true)]
    pub results: Vec<PathBuf>,
    /// The profile to compare with [default: that of the first results]
    #[arg(long, value_name = "PROFILE")]
    pub baseline: Option<String>,
    /// The folder for the report [default: that of the first results]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Only print what this row's cycles are spent on, by event and by kernel function
    #[arg(long, value_name = "SUITE/ROW", conflicts_with_all = ["out", "fail_above"])]
    pub why: Option<String>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Output {
    /// What to print; every format is also written to the folder
    #[arg(long, default_value = "table")]
    pub format: Format,
    /// Fail if a benchmark costs more than this times the baseline, or has no figure
    #[arg(long, value_name = "RATIO", value_parser = parse_ratio)]
    pub fail_above: Option<f64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Markdown,
}

#[derive(Clone, Copy)]
pub struct Shard {
    /// From 1 to `count`.
    pub number: u16,
    pub count: u16,
}

pub fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let parse = |(number, count): (&str, &str)| {
        let (number, count) = (number.trim().parse().ok()?, count.trim().parse().ok()?);
        (1..=count)
            .contains(&number)
            .then_some(Shard { number, count })
    };
    (text.split_once('/').and_then(parse)).ok_or("expected I/N with I from 1 to N, such as 2/4")
}

/// Reads a size such as `512M` or `2G`. As in QEMU, a bare number is mebibytes.
pub fn parse_mebibytes(text: &str) -> anyhow::Result<u64> {
    let upper = text.to_ascii_uppercase();
    let digits = upper.trim_end_matches(char::is_alphabetic);
    let unit = match &upper[digits.len()..] {
        "" | "M" | "MB" | "MIB" => Some(1),
        "G" | "GB" | "GIB" => Some(1024),
        _ => None,
    };
    let size = unit
        .and_then(|unit| digits.parse::<u64>().ok()?.checked_mul(unit))
        .with_context(|| format!("`{text}` is not a size such as 512M or 2G"))?;
    ensure!(size > 0, "a guest needs some memory, such as 512M");
    Ok(size)
}

fn parse_ratio(text: &str) -> Result<f64, &'static str> {
    let ratio = text.trim().parse().ok();
    (ratio.filter(|ratio: &f64| ratio.is_finite() && *ratio > 0.0))
        .ok_or("expected a positive ratio, such as 1.05")
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Clock {
    /// Cycles of a modelled CPU, with instructions beside them
    Cycles,
    /// Guest instructions, counted by the emulator
    Instructions,
    /// Wall time on two CPUs
    Wall,
}

#[derive(Args)]
pub struct Lint {
    /// Run only the checks whose name contains this
    pub filter: Option<String>,
}

#[derive(Args)]
pub struct Clean {
    /// Only show what the cache holds
    #[arg(long)]
    pub dry_run: bool,
    /// Also remove the compiler cache and the installed tools
    #[arg(long)]
    pub all: bool,
}

#[cfg(test)]
mod tests {
    use super::parse_mebibytes;

    #[test]
    fn sizes_have_a_unit_or_are_mebibytes() {
        for (text, size) in [("512M", 512), ("2g", 2048), ("300", 300), ("1GiB", 1024)] {
            assert_eq!(parse_mebibytes(text).unwrap(), size);
        }
        for text in ["", "G", "0", "-1G", "1.5G", "4K", "99999999999999999999G"] {
            assert!(parse_mebibytes(text).is_err(), "{text}");
        }
    }
}
