#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# `bench`, on this machine's own kernel.
. ../../common/ktap.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit

refuses_a_suite_that_formats_disks() {
	"$XTASK" bench --suites drivers 2>&1 | grep 'for guests only'
}

state() {
	cat /proc/sys/kernel/randomize_va_space /proc/self/mounts
}

# measures NAME
measures() {
	before=$(state)
	"$XTASK" bench --name "$1" --runs 1 --scale 1 && [ "$(state)" = "$before" ]
}

compares() {
	"$XTASK" report bench-results/one bench-results/other --format csv | grep '^syscalls/fork_exec,other,one,measured'
}

check refuses-a-suite-that-formats-disks refuses_a_suite_that_formats_disks
if [ "$(id -u)" = 0 ] && unshare --mount --net --ipc --pid --fork --mount-proc true; then
	check measures-and-leaves-no-trace measures one
	check measures-again measures other
	check compares compares
else
	ktap_count=$((ktap_count + 1))
	echo "ok $ktap_count measures # SKIP it needs root and namespaces"
fi
finish
