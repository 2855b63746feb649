# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced: whether each layer does what it says in sysfs, as landmarks.ko sees it.

facts=/sys/module/landmarks/parameters

fact() {
	read -r fact_value <"$facts/$1" && echo "$fact_value"
}

# mode LAYER
mode() {
	read -r mode_value <"/sys/kernel/ironheap/$1" && echo "$mode_value"
}

load_landmarks() {
	[ ! -d $facts ] || rmmod landmarks || return
	insmod /run/modules/landmarks.ko &&
		cat /sys/module/landmarks/sections/.ironheap.current >$facts/constant
}

writable() {
	echo "$1" 2>/dev/null >$facts/touch
}

# agree LAYER COMMAND...: the command succeeds exactly if the layer is on.
agree() {
	agree_layer=$1
	shift
	if "$@"; then
		[ "$(mode "$agree_layer")" != off ]
	else
		[ "$(mode "$agree_layer")" = off ]
	fi
}

credentials_are_safe() {
	! writable cred
}

# check_layers PREFIX
check_layers() {
	check "$1.load" load_landmarks
	check "$1.ksmap" agree ksmap credentials_are_safe
	check "$1.spatial" agree spatial test "$(fact size_is_kept)" = 1
	check "$1.temporal" agree temporal test "$(fact alias_is_scanned)" = 1
	check "$1.rerand" agree rerand test "$(fact code_is_far)" = 1
}

# What depends on every CPU's registers, and on both layers' threads.
layers_make_progress() {
	for step in rotate scan rotate; do
		echo 1 >/sys/kernel/debug/ironheap_temporal/$step || return
	done
	moves=$(mode rerand_moves)
	sleep 1
	[ "$(mode rerand_moves)" -gt "$moves" ]
}
