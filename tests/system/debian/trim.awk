# SPDX-License-Identifier: GPL-2.0
# Copies a .config without the drivers that are modules: those of devices, but for a virtual
# machine's, and those of local and cluster file systems, but for ext4 and FAT.

BEGIN {
	menus = "(Device Drivers|(Bluetooth|AX.25 network) device drivers|Near Field Communication .NFC. devices)$"
	kept = "^CONFIG_(VIRTIO(_PCI|_BLK|_NET|_CONSOLE)?|SCSI|BLK_DEV_(SD|LOOP|DM|NVME)|ATA|ATA_PIIX|SATA_AHCI|E1000E?|TUN|VETH|ZRAM)=m"
	others = "^CONFIG_(CRYPTO_DEV_QAT_[A-Z0-9]+|(ADFS|AFFS|BCACHEFS|BEFS|BFS|BTRFS|EFS|EROFS|EXFAT|F2FS|GFS2|HFS|HFSPLUS|HPFS|JFS|" \
		"MINIX|NILFS2|NTFS|NTFS3|OCFS2|OMFS|QNX4FS|QNX6FS|REISERFS|ROMFS|SYSV|UDF|UFS|VXFS|XFS|ZONEFS)_FS)=m"
}

$0 ~ "^# " menus { inside = 1 }
$0 ~ "^# end of " menus { inside = 0 }

(inside && /=m$/ && $0 !~ kept) || $0 ~ others {
	sub(/=m$/, "")
	$0 = "# " $0 " is not set"
}

{ print }
