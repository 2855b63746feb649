# SPDX-License-Identifier: GPL-2.0
# Copies a .config without the drivers that are modules, but for a virtual machine's.

BEGIN {
	menus = "(Device Drivers|(Bluetooth|AX.25 network) device drivers|Near Field Communication .NFC. devices)$"
	kept = "^CONFIG_(VIRTIO(_PCI|_BLK|_NET|_CONSOLE)?|SCSI|BLK_DEV_(SD|LOOP|DM|NVME)|ATA|ATA_PIIX|SATA_AHCI|E1000E?|TUN|VETH|ZRAM)=m"
}

$0 ~ "^# " menus { inside = 1 }
$0 ~ "^# end of " menus { inside = 0 }

inside && /=m$/ && $0 !~ kept {
	sub(/=m$/, "")
	$0 = "# " $0 " is not set"
}

{ print }
