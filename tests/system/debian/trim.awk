# SPDX-License-Identifier: GPL-2.0
# Copies Debian's .config without the modules for hardware that an x86 QEMU machine commonly lacks.
# In the menu "Device Drivers" a module goes unless it is listed here, and elsewhere it stays unless
# it is. Kconfig then brings back the helpers that the others select.

# Each takes whole names without CONFIG_, as regular expressions with spaces between them.
function keep(names) { kept = kept " " names }
function drop(names) { dropped = dropped " " names }

function pattern(names) {
	gsub(/ +/, "|", names)
	return "^CONFIG_(" substr(names, 2) ")=m$"
}

BEGIN {
	# Storage in software. JFFS2 and UBIFS need MTD.
	keep("BLK_DEV_(LOOP|NBD|RAM|NULL_BLK|DRBD|RBD|UBLK) ZRAM ATA_OVER_ETH")
	keep("BLK_DEV_(DM|MD) DM_.* MD_.* BCACHE RAID_ATTRS")
	keep("ISCSI_(TCP|TARGET) SCSI_(DEBUG|DH_.*) TARGET_CORE TCM_(IBLOCK|FILEIO|PSCSI|USER2) LOOPBACK_TARGET")
	keep("NVME_.* MTD MTD_(BLOCK|BLOCK_RO|MTDRAM|PHRAM|BLOCK2MTD|UBI)")

	# Networks in software.
	keep("BONDING NET_TEAM.* DUMMY EQUALIZER IFB TUN VETH (MAC|IP)V(LAN|TAP) NET_VRF")
	keep("WIREGUARD MACSEC VXLAN GENEVE GTP PPP.* PPTP SLIP NETCONSOLE NLMON VSOCKMON")
	keep("CAN_(DEV|VCAN|VXCAN) ATM_(DUMMY|TCP)")
	keep("INFINIBAND INFINIBAND_(USER_.*|IPOIB|SRPT?|ISERT?) RDMA_RXE")

	# Other software. The file system vboxsf needs VBOXGUEST.
	keep("VHOST.* VDPA.* VFIO.* UIO UIO_PCI_GENERIC PCI_(PF_)?STUB PCIEAER_INJECT USBIP_(CORE|VHCI_HCD|HOST)")
	keep("INPUT_(EVDEV|JOYDEV|UINPUT) UHID SERIO_RAW N_HDLC TTY_PRINTK PPS_CLIENT_LDISC DRM_VGEM I2C_(CHARDEV|STUB)")
	keep("SOFT_WATCHDOG WATCHDOG_.* HANGCHECK_TIMER TCG_VTPM_PROXY ANDROID_BINDER_IPC VBOXGUEST")

	# QEMU's devices.
	keep("VIRTIO_.* .*_VIRTIO E1000E? FW_CFG_SYSFS PVPANIC_.* PTP_1588_CLOCK_KVM")
	keep("BLK_DEV_(NVME|SD|SR|FD) CHR_DEV_SG SCSI ATA ATA_(PIIX|GENERIC) SATA_AHCI")
	keep("LIBNVDIMM BLK_DEV_PMEM DEV_DAX(_PMEM|_HMEM|_KMEM)?")
	keep("USB USB_[XEOU]HCI_(HCD|PCI|HCD_PCI) USB_(STORAGE|UAS|HID|MON) HID HID_GENERIC MOUSE_PS2")
	keep("DRM DRM_(BOCHS|CIRRUS_QEMU|QXL|VIRTIO_GPU)")
	keep("LPC_ICH I2C_(I801|PIIX4) ITCO_WDT I6300ESB_WDT INPUT_PCSPKR NVRAM PARPORT(_PC)? PPDEV")
	keep("EDD ISCSI_IBFT EFI_(VARS_PSTORE|BOOTLOADER_CONTROL|CAPSULE_LOADER)")

	# The stacks of radios and modems, with their drivers.
	drop("(CFG|MAC|LIB)80211.* BT NFC RFKILL IEEE802154 6LOWPAN AX25 PHONET QRTR")

	# What only real processors and boards have.
	drop("CRYPTO_DEV_(PADLOCK|CCP|QAT|IAA|CHELSIO).* PERF_EVENTS_(INTEL|AMD)_.*")
	drop("X86_(PCC_CPUFREQ|ACPI_CPUFREQ|POWERNOW_K8|AMD_FREQ_SENSITIVITY|SPEEDSTEP_.*|P4_CLOCKMOD)")
	drop("ACPI_(AC|BATTERY|SBS|FAN|VIDEO|TAD|PROCESSOR_AGGREGATOR)")

	kept = pattern(kept)
	dropped = pattern(dropped)
}

/^# Device Drivers$/ { in_drivers = 1 }
/^# end of Device Drivers$/ { in_drivers = 0 }

/=m$/ && (in_drivers ? $0 !~ kept : $0 ~ dropped) {
	sub(/=m$/, "")
	$0 = "# " $0 " is not set"
}

{ print }
