#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The build's check that each name in CONFIG_IRONHEAP_RERAND_MOVE and _PLACE is a module's.
. ../../common/ktap.sh

makefile=$(pwd)/../../../kernel-glue/rerand/mm/check_names.mk
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
cd "$tree" && mkdir -p include/config || exit
printf '%s\n' drivers/nvme/host/nvme-core.o drivers/net/virtio_net.o fs/ext4/ext4.o >modules.order

# accepts MOVE PLACE
accepts() {
	printf 'CONFIG_IRONHEAP_RERAND_%s\n' "MOVE=$1" "PLACE=$2" >include/config/auto.conf &&
		make -s -f "$makefile" 2>said
}

# refuses MOVE PLACE NAMES
refuses() {
	! accepts "$1" "$2" && grep -F "no module of this kernel: $3. " said
}

check either-spelling accepts 'nvme_core virtio-net' ext4
check pattern accepts 'nvme%' ''
check none accepts '' ''
check misspelt-or-built-in refuses 'ext4 virtio_nte sd_mod' '' 'virtio_nte sd_mod'
check pattern-without-a-match refuses ext4 'usb%' 'usb%'
finish
