#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The base configuration has the hardening that Debian ships, and says so to a user's tools.
. ../../common/ktap.sh

is_on() {
	zcat /proc/config.gz | grep -qx "CONFIG_$1=y"
}

for option in INIT_ON_ALLOC_DEFAULT_ON BUG_ON_DATA_CORRUPTION FORTIFY_SOURCE \
	SHUFFLE_PAGE_ALLOCATOR RANDOMIZE_KSTACK_OFFSET_DEFAULT SECURITY; do
	check $option is_on $option
done
check zeroes logged 'heap alloc:on'
check kcore test "$(head -c 4 /proc/kcore | tail -c 3)" = ELF
finish
