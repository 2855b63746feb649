# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2034,SC2154 # Shares variables with workload.sh.
# An operation is one random read or write of 4 KiB, past the page cache.

operations=8000

prepare() {
	copy_programs fio
	dd if=/dev/zero of="$root/tmp/blocks" bs=1M count=16 conv=fsync status=none
}

load() {
	metered fio --name=blocks --filename=/tmp/blocks --size=16M --io_size=$(($1 * 4))k --bs=4k \
		--rw=randrw --direct=1 --ioengine=psync --thread
	expect 'err= 0'
	issued=$(sed -n 's/.*issued rwts: total=\([0-9]*\),\([0-9]*\),.*/\1 + \2/p' "$output")
	[ $((${issued:-0})) -eq "$1" ] || fail_with_output "$issued operations were made, not $1"
}
