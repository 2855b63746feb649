#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The sample module, and one that drops its caches in atomic context, built out of tree.
. ../../common/ktap.sh

check loads insmod /run/modules/rust_cache.ko
check works logged '^rust_cache: ok'
check unloads rmmod rust_cache

has_caches() {
	[ "$(grep -c '^dropper ' /proc/slabinfo)" = "$1" ]
}

check drops-without-sleeping insmod /run/modules/dropper.ko
check only-the-last-cache-is-left has_caches 1
check dropper-unloads rmmod dropper
check no-cache-is-left has_caches 0
finish
