// SPDX-License-Identifier: GPL-2.0
//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{value_parser, Args, Parser, Subcommand};

/// Builds, boots, tests and measures Ironheap kernels.
#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
pub struct Xtask {
    #[command(flatten)]
    pub common: Common,
    #[command(subcommand)]
    pub command: Command,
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
    /// Kconfig lines to merge onto tinyconfig [default: configs/base.config]
    #[arg(long, global = true, value_name = "FILE")]
    pub base_config: Option<PathBuf>,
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
    /// Run rustfmt, clippy, checkpatch and shellcheck on our files
    Lint(Lint),
    /// Show what the cache holds, and free it
    Clean(Clean),
    /// Measure profiles against a baseline
    QemuBench(QemuBench),
}

#[derive(Args)]
pub struct BuildKernel {
    /// Layers from configs/layers, joined by `+`
    #[arg(long, default_value = "ironheap")]
    pub profile: String,
}

#[derive(Args)]
pub struct Run {
    /// Layers from configs/layers, joined by `+`
    #[arg(long, default_value = "ironheap")]
    pub profile: String,
    /// More kernel arguments
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    pub append: Vec<String>,
    /// QEMU's CPU model [default: host with KVM, else max]
    #[arg(long, value_name = "MODEL")]
    pub cpu: Option<String>,
    /// Number of CPUs [default: 2, or 1 with --icount, and at least one for each node]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=255))]
    pub smp: Option<u32>,
    /// Number of NUMA nodes, which share the CPUs and the memory evenly
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=64))]
    pub numa: u32,
    /// Memory, such as 512M or 2G
    #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = crate::guest::parse_mebibytes)]
    pub memory: u64,
    /// Emulate, and make a guest nanosecond one instruction
    #[arg(long)]
    pub icount: bool,
    /// Give up after this long, with status 125
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..))]
    pub timeout: Option<u64>,
    /// Write the kernel's log here
    #[arg(long, value_name = "FILE")]
    pub console: Option<PathBuf>,
    /// Wait for gdb before the first instruction
    #[arg(long)]
    pub gdb: bool,
    /// Build this out-of-tree module and put it, unloaded, in /run/modules
    #[arg(long, value_name = "DIR")]
    pub module: Vec<PathBuf>,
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
    /// The profiles to compare; the first is the baseline
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        default_value = "stock,ironheap"
    )]
    pub profiles: Vec<String>,
    /// Suites from configs/suites [default: all]
    #[arg(long, value_name = "X,Y", value_delimiter = ',')]
    pub suites: Vec<String>,
    /// Samples of each row, each from a boot of its own [default: the suite's, usually 3]
    #[arg(long, value_name = "N")]
    pub runs: Option<std::num::NonZeroU16>,
    /// Use only this clock [default: wall with KVM, else both]
    #[arg(long)]
    pub clock: Option<Clock>,
    /// The folder for results.json
    #[arg(long, value_name = "DIR", default_value = "bench-results")]
    pub out: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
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
