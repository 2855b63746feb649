#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# machine.sh GATE KSMAP TEMPORAL RERAND: the layers are in those modes, and do as they say.
. ../../common/ktap.sh
. ./layers.sh

says_why() {
	[ "$(mode "$1")" != off ] || logged "^Ironheap $1 is off: ."
}

works() {
	make_files /dev/shm/many 2000 && rm -r /dev/shm/many &&
		echo 1 >/sys/kernel/debug/ironheap_temporal/scan
}

check ksmap.gate test "$(mode ksmap_gate)" = "$1"
shift
for layer in ksmap temporal rerand; do
	check "$layer.mode" test "$(mode $layer)" = "$1"
	check "$layer.says-why-not" says_why $layer
	shift
done
check_layers boot
check works works
finish
