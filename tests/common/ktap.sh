# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced by the test scripts: prints their results as KTAP.

echo "KTAP version 1"
ktap_count=0

# check NAME COMMAND...: one result, which is ok if the command succeeds.
check() {
	ktap_name=$1
	shift
	ktap_count=$((ktap_count + 1))
	if "$@" 2>&1; then
		echo "ok $ktap_count $ktap_name"
	else
		echo "# failed: $*"
		echo "not ok $ktap_count $ktap_name"
	fi
}

# The plan comes last, so a script that dies early has none, and fails.
finish() {
	echo "1..$ktap_count"
}

# logged REGEX: whether the kernel has logged such a line since `dmesg -C`.
logged() {
	dmesg -t | grep -Eq "$1"
}

# field NAME FILE: the number after NAME in a file such as /proc/meminfo.
field() {
	while read -r field_name field_value _; do
		[ "$field_name" != "$1" ] || echo "$field_value"
	done <"$2"
}

# eventually COMMAND...: waits up to 20 seconds for it, as for frees after RCU.
eventually() {
	for _ in $(seq 40); do
		"$@" && return
		sleep 0.5
	done
	return 1
}

# make_files FOLDER COUNT: empty files; in /dev/shm each is two slab objects.
make_files() {
	mkdir -p "$1"
	files_made=0
	while [ "$files_made" -lt "$2" ]; do
		true >"$1/$files_made" || return
		files_made=$((files_made + 1))
	done
}

# provoke MISTAKE: has LKDTM make it, in a process that may be killed for it.
provoke() {
	dmesg -C
	sh -c 'echo "$0" >/sys/kernel/debug/provoke-crash/DIRECT' "$1"
}

# dies_of MISTAKE
dies_of() {
	provoke "$1"
	[ $? -gt 128 ]
}
