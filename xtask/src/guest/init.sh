#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# The guest's first process: opens the ports to xtask, lays a writable tmpfs over
# the host's read-only files, and moves there. supervise.sh takes over.

/bin/busybox --install -s /bin
export PATH=/bin

mkdir -p /dev /proc /sys /host /changes /merged
mount -t devtmpfs devtmpfs /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys

# The ports appear one by one; the control port is the last.
tries=0
until [ -e /dev/vport0p4 ]; do
	tries=$((tries + 1))
	if [ $tries -gt 200 ]; then
		echo "init: no virtio port; the kernel needs CONFIG_DEVTMPFS, CONFIG_VIRTIO_PCI and CONFIG_VIRTIO_CONSOLE"
		exit 1
	fi
	sleep 0.05
done
exec 4<>/dev/vport0p4
echo init >&4

# need WHAT COMMAND...
need() {
	what=$1
	shift
	"$@" && return
	echo "failed cannot $what" >&4
	read -r _ <&4
	reboot -f
}

need "mount the host's files (the kernel needs CONFIG_9P_FS=y and CONFIG_NET_9P_VIRTIO=y)" \
	mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
need "mount a tmpfs (the kernel needs CONFIG_TMPFS=y)" mount -t tmpfs -o mode=755 changes /changes
mkdir /changes/upper /changes/work
need "mount an overlay (the kernel needs CONFIG_OVERLAY_FS=y)" \
	mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work root /merged

for folder in xtask modules; do
	need "create /run/$folder" mkdir -p /merged/run/$folder
	mount -t tmpfs -o mode=755 $folder /merged/run/$folder
	cp -a /$folder/. /merged/run/$folder
done
mkdir /merged/run/xtask/bin
cp /bin/busybox /merged/run/xtask/bin
for folder in dev proc sys; do
	mount -o move /$folder /merged/$folder
done
exec switch_root /merged /run/xtask/bin/busybox sh /run/xtask/supervise.sh
