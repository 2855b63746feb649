// SPDX-License-Identifier: GPL-2.0
//! All that booting a guest needs from the host.

use std::fs::{self, File};
use std::path::PathBuf;

use super::{which_all, Cure, Missing, Probe, Program, Survey, Version};

const QEMU: Program = Program {
    name: "qemu-system-x86_64",
    apt: "qemu-system-x86",
    dnf: "qemu-system-x86-core",
};

pub struct Qemu {
    pub path: PathBuf,
    pub version: Version,
    /// Statically linked, as the initramfs has no libraries.
    pub busybox: PathBuf,
}

impl Qemu {
    pub fn survey(survey: &mut Survey) -> Option<Self> {
        let qemu = QEMU.find().and_then(|path| match Version::of(&path) {
            Ok(version) => Ok((path, version)),
            Err(error) => Err(Missing::advise(format!("{error:#}"), "reinstall QEMU")),
        });
        let qemu = survey.record("QEMU", qemu, |(path, version)| {
            format!("{version} {}", path.display())
        });
        let busybox = survey.path("busybox", find_static_busybox());
        let (path, version) = qemu?;
        Some(Self {
            path,
            version,
            busybox: busybox?,
        })
    }
}

/// Why KVM cannot be used, if it cannot.
pub fn kvm_obstacle() -> Option<String> {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    if !cpuinfo
        .split_whitespace()
        .any(|flag| flag == "vmx" || flag == "svm")
    {
        return Some("the CPU has neither vmx nor svm".into());
    }
    let opened = File::options().read(true).write(true).open("/dev/kvm");
    opened.err().map(|error| format!("/dev/kvm: {error}"))
}

fn find_static_busybox() -> Probe<PathBuf> {
    let mut candidates = ["busybox", "busybox.static"]
        .into_iter()
        .flat_map(which_all);
    candidates
        .find(|path| fs::read(path).is_ok_and(|elf| has_interpreter(&elf) == Some(false)))
        .ok_or_else(|| {
            Missing::new(
                "no statically linked busybox is installed",
                Cure::packages("busybox-static", "busybox"),
            )
        })
}

/// Whether a 64-bit ELF file has a `PT_INTERP` segment; `None` for other files.
fn has_interpreter(elf: &[u8]) -> Option<bool> {
    const PT_INTERP: [u8; 4] = 3u32.to_le_bytes();
    const HEADER_BYTES: usize = 56;
    elf.strip_prefix(b"\x7fELF\x02")?;
    let table = usize::try_from(u64::from_le_bytes(*elf.get(32..)?.first_chunk()?)).ok()?;
    let count = u16::from_le_bytes(*elf.get(56..)?.first_chunk()?);
    let mut headers = elf.get(table..)?.chunks(HEADER_BYTES).take(count.into());
    Some(headers.any(|header| header.starts_with(&PT_INTERP)))
}
