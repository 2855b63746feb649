#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The sample driver, and modules that drop caches and objects at awkward times, built out of tree.
. ../../common/ktap.sh

connections=$TEST_PROGRAMS/connections

# has_caches PREFIX COUNT
has_caches() {
	[ "$(grep -c "^$1" /proc/slabinfo)" = "$2" ]
}

has_connections() {
	grep -Eq "^rust_cache_connection +$1 " /proc/slabinfo
}

check loads insmod /run/modules/rust_cache.ko
check each-connection-is-one-object "$connections" one-object
for case in one-allocation loopback peers refusals full-inbox full-table race; do
	check $case "$connections" $case
done
check no-connection-is-left eventually has_connections 0
check unloads-with-work-and-callbacks-pending "$connections" unload
check its-cache-is-gone has_caches rust_cache_ 0
check its-device-is-gone [ ! -e /dev/rust_cache ]

check drops-without-sleeping insmod /run/modules/dropper.ko
check only-the-last-cache-is-left has_caches 'dropper ' 1
check dropper-unloads rmmod dropper
check no-cache-is-left has_caches 'dropper ' 0

check relay-loads insmod /run/modules/relay.ko
check relay-has-its-caches has_caches relay_ 2
check relay-unloads rmmod relay
check relay-finished-first logged '^relay: finished'
check relay-has-left-no-cache has_caches relay_ 0
finish
