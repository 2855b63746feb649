// SPDX-License-Identifier: GPL-2.0
//! Network cards and disks, which reach nothing outside the guest.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Deserialize;

const DISK_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Device {
    E1000,
    E1000e,
    VirtioNet,
    Nvme,
    VirtioBlk,
    UsbDisk,
}

/// Returns the disks' files, which QEMU must inherit.
pub(super) fn add(qemu: &mut Command, devices: &[Device]) -> Result<Vec<File>> {
    let mut disks = Vec::new();
    for (number, device) in devices.iter().enumerate() {
        let id = format!("device{number}");
        match device {
            Device::E1000 => add_card(qemu, "e1000", &id),
            Device::E1000e => add_card(qemu, "e1000e", &id),
            Device::VirtioNet => add_card(qemu, "virtio-net-pci", &id),
            Device::Nvme => disks.push(add_disk(qemu, "nvme", &id)?),
            Device::VirtioBlk => disks.push(add_disk(qemu, "virtio-blk-pci", &id)?),
            Device::UsbDisk => {
                qemu.arg("-device").arg(format!("qemu-xhci,id={id}-usb"));
                disks.push(add_disk(qemu, &format!("usb-storage,bus={id}-usb.0"), &id)?);
            }
        }
    }
    Ok(disks)
}

/// The hub has no port on the host's side.
fn add_card(qemu: &mut Command, model: &str, id: &str) {
    qemu.arg("-netdev").arg(format!("hubport,id={id},hubid=0"));
    // Without the ROM for booting over the network, which is in another package.
    qemu.arg("-device")
        .arg(format!("{model},netdev={id},romfile="));
}

fn add_disk(qemu: &mut Command, model: &str, id: &str) -> Result<File> {
    let disk = tempfile::tempfile()
        .and_then(|disk| disk.set_len(DISK_BYTES).map(|()| disk))
        .context("cannot create a temporary file for a disk")?;
    qemu.arg("-drive").arg(format!(
        "if=none,id={id},format=raw,cache=unsafe,file=/proc/self/fd/{}",
        disk.as_raw_fd()
    ));
    qemu.arg("-device")
        .arg(format!("{model},drive={id},serial={id}"));
    Ok(disk)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_names_devices_as_the_command_line_does() {
        for name in [
            "e1000",
            "e1000e",
            "virtio-net",
            "nvme",
            "virtio-blk",
            "usb-disk",
        ] {
            let in_manifest: Device = toml::Value::from(name).try_into().unwrap();
            assert_eq!(Device::from_str(name, false), Ok(in_manifest));
        }
    }

    #[test]
    fn every_card_is_on_the_hub_and_every_disk_is_its_own() {
        let mut qemu = Command::new("qemu");
        let disks = add(&mut qemu, &[Device::value_variants(); 2].concat()).unwrap();
        assert_eq!(disks.len(), 6);

        let words: Vec<_> = qemu.get_args().map(|it| it.to_str().unwrap()).collect();
        let backends = words.chunks(2).filter(|pair| pair[0] == "-netdev");
        let kinds: Vec<_> = backends.map(|pair| pair[1].split(',').next()).collect();
        assert_eq!(kinds, [Some("hubport"); 6]);
    }
}
