#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# LKDTM copies within an object, then beyond it or its whitelist.
. ../../common/ktap.sh

# stopped MISTAKE MESSAGE
stopped() {
	dies_of "$1" && logged '^lkdtm: attempting bad' &&
		logged "^ironheap: usercopy overrun in cache $2, address [^,]*, caller do_usercopy_slab_"
}

for direction in TO FROM; do
	check USERCOPY_SLAB_SIZE_$direction \
		stopped USERCOPY_SLAB_SIZE_$direction 'kmalloc-1k of 1024 bytes at offset 16'
	check USERCOPY_SLAB_WHITELIST_$direction \
		stopped USERCOPY_SLAB_WHITELIST_$direction 'lkdtm-usercopy of 64 bytes at offset 255'
done
check counted test "$(cat /sys/kernel/ironheap/violations/usercopy_overrun)" = 4
finish
