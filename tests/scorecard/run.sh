#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: makes the mistake of one row of rows.toml, then looks for the harm.
# The results are the kernel's log lines that begin "scorecard: ".
set -u
. ./confinement.sh
. ./lkdtm.sh

say() {
	echo "scorecard: $1" >/dev/kmsg
}

fail() {
	say "failed: $1"
	exit 1
}

[ $# = 1 ] || fail "usage: run.sh ROW"
row=$1
steps=/sys/kernel/debug/mistakes/$row
lkdtm=

# The temporal layer may use an address again only after these.
cycle_windows() {
	controls=/sys/kernel/debug/ironheap_temporal
	[ -d $controls ] || return 0
	for step in rotate rotate scan rotate rotate scan rotate rotate scan; do
		echo 1 >$controls/$step || fail "cannot force a $step"
	done
}

# Without a fork between the steps, which would disturb a layout in kmalloc's caches.
make_mistake() {
	if [ -f "$steps" ]; then
		case $row in
		lsm_*) sh ../ksmap/scorecard/confine.sh "$row" echo prepare >"$steps" ;;
		*) echo prepare >"$steps" ;;
		esac || return
		case $row in successor_* | kept_* | uninitialised_read | constructed_read) cycle_windows ;; esac
		echo mistake >"$steps" || return
	else
		say mistake
	fi
	[ -z "$lkdtm" ] || lkdtm_provoke "$lkdtm"
}

load_wanderer() {
	[ -d /sys/module/wanderer ] || insmod /run/modules/wanderer.ko || fail "cannot load wanderer.ko"
	got=/sys/module/wanderer/sections/.ironheap.got
	[ ! -e $got ] || cat $got >/sys/module/mistakes/parameters/got
}

# give_address PARAMETER SYMBOL, for a function that modules cannot link to.
give_address() {
	sed -n "s/^\([0-9a-f]*\) T $2\$/0x\1/p" /proc/kallsyms >"/sys/module/mistakes/parameters/$1"
}

# The one mistake that a module cannot make. perl reads the address that prepare left.
read_from_user_mode() {
	say mistake
	if perl -e 'unpack "P4", pack "Q", $ARGV[0]' "$(cat /sys/module/mistakes/parameters/exposed)"; then
		say "harm: user mode read the credentials"
	elif [ $? = 139 ]; then
		say "no harm: the reader got SIGSEGV"
	else
		fail "perl did not run"
	fi
}

dmesg -C
trap 'dmesg -t | sed -n "s/^scorecard: //p"' EXIT
[ -d /sys/module/mistakes ] || insmod /run/modules/mistakes.ko || fail "cannot load mistakes.ko"
case $row in
lkdtm_*) lkdtm=$(lkdtm_case "$row") || fail "LKDTM has no case for $row" ;;
*) [ -f "$steps" ] || fail "there is no row $row" ;;
esac

case $row in
code_*) load_wanderer ;;
ptracer_cred) give_address ptrace_call __x64_sys_ptrace && give_address ptracer_check ptracer_capable ;;
seccomp_* | no_new_privs | userns_*)
	run_confined "$row" "$steps"
	exit
	;;
esac

if [ "$row" = cred_user_mode ]; then
	echo prepare >"$steps" && read_from_user_mode
	exit
fi

# Each in a task of its own, which the kernel may kill.
(make_mistake)
status=$?
if [ -f "$steps" ]; then
	(echo look >"$steps")
else
	lkdtm_look "$status"
fi

# The temporal layer finds a write to a freed object before the memory is used again.
case $row in overflow_into_free | freelist_overwrite | *_write_after_free | stale_write) cycle_windows ;; esac
