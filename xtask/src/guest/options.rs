// SPDX-License-Identifier: GPL-2.0
//! What to boot, and what came of it.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{de, Deserialize, Deserializer};

use super::{Device, Model, OutFolder, Terminal};
use crate::flags::parse_mebibytes;
use crate::profile::Layer;

#[derive(Clone, Debug)]
pub struct Options {
    /// A program of the host and its arguments; a shell if empty.
    pub command: Vec<OsString>,
    /// Where it starts; by default, where xtask did.
    pub directory: Option<PathBuf>,
    /// Kernel arguments, after those of the profile.
    pub append: Vec<String>,
    /// QEMU's CPU model; by default `host` with KVM, else `max`.
    pub cpu: Option<String>,
    pub smp: u32,
    pub numa_nodes: u32,
    pub memory_mib: u64,
    /// A module of so much more, in a hot-plug slot beyond 1 TiB.
    pub far_memory_mib: Option<u64>,
    pub devices: Vec<Device>,
    /// Emulate even if there is KVM, for features that the host's CPU may lack.
    pub emulate: bool,
    /// SeaBIOS, which is slower to boot but can resume a guest from suspend.
    pub full_firmware: bool,
    /// Emulate even if there is KVM, at one instruction a guest nanosecond.
    pub icount: bool,
    /// Count modelled cycles in the spans that the guest marks. Only with `icount`.
    pub model: Option<Arc<Model>>,
    /// Emulate each CPU on a thread of its own. QEMU then crashes a sound
    /// kernel now and then, with `Oops: int3`, as it patches a static key.
    pub parallel_tcg: bool,
    /// `.ko` files to put in `/run/modules`.
    pub modules: Vec<PathBuf>,
    /// Have `modprobe` find them too, ahead of the kernel's own.
    pub install_modules: bool,
    /// Other profiles' layers, whose checks are run too.
    pub also_check: Vec<Layer>,
    /// The limit on the whole boot.
    pub timeout: Option<Duration>,
    /// The guest has hung if it gives no sign of life for this long. Ignored
    /// with `icount`, where signs of life would be counted too.
    pub watchdog: Option<Duration>,
    /// Where to write the kernel's log, as it comes.
    pub console: Option<PathBuf>,
    pub gdb: bool,
    pub streams: Streams,
    /// The command gets a terminal for the streams that are this one. Only with `Streams::Inherit`.
    pub terminal: Option<Arc<Terminal>>,
    pub out: Option<Arc<OutFolder>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            directory: None,
            append: Vec::new(),
            cpu: None,
            smp: 2,
            numa_nodes: 1,
            memory_mib: 1024,
            far_memory_mib: None,
            devices: Vec::new(),
            emulate: false,
            full_firmware: false,
            icount: false,
            model: None,
            parallel_tcg: false,
            modules: Vec::new(),
            install_modules: false,
            also_check: Vec::new(),
            timeout: None,
            watchdog: Some(Duration::from_secs(30)),
            console: None,
            gdb: false,
            streams: Streams::Capture,
            terminal: None,
            out: None,
        }
    }
}

impl Options {
    pub(super) fn silence_limit(&self) -> Option<Duration> {
        self.watchdog.filter(|_| !self.icount && !self.gdb)
    }
}

/// What becomes of the command's standard streams.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Streams {
    /// No input; both outputs go to the [`Outcome`].
    Capture,
    /// As `Capture`, but standard error is xtask's own, for progress.
    CaptureStdout,
    /// All three are xtask's own, and so are its interrupts.
    Inherit,
}

/// How a boot ended.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    /// The command ran to its end, with this status.
    Exited(u8),
    /// The machine stopped before the command did: a panic, a reset or a power-off.
    Stopped,
    NeverReachedInit,
    /// Init could not prepare the guest, for this reason.
    SetupFailed(String),
    /// It gave no sign of life, or the kernel found a CPU stuck.
    Hung,
    TimedOut(Duration),
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "the command ended with status {status}"),
            Self::Stopped => write!(f, "the guest stopped before the command ended"),
            Self::NeverReachedInit => {
                write!(f, "the guest never reached init; check the boot arguments, the memory size and the configuration")
            }
            Self::SetupFailed(reason) => write!(f, "the guest could not be set up: {reason}"),
            Self::Hung => write!(f, "the guest hung"),
            Self::TimedOut(limit) => write!(
                f,
                "the guest timed out after {} s: it hung, or needs a longer timeout",
                limit.as_secs()
            ),
        }
    }
}

/// [`parse_mebibytes`], for an optional key of a file.
pub fn mebibytes<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    parse_mebibytes(String::deserialize(input)?.trim())
        .map(Some)
        .map_err(de::Error::custom)
}
