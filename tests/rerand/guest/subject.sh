#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# subject.sh BITS PROTECTION...: each of far, moves, encrypts and stacks must be seen
# if it is named, and must not be if it is not. BITS of the address must be random.
. ../../common/ktap.sh
. ./controls.sh

bits=$1
shift
protections=" $* "
observer=/sys/kernel/debug/observer

has() {
	case $protections in *" $1 "*) ;; *) false ;; esac
}

# answers OBSERVATION OPERATOR VALUE
answers() {
	answer=$(cat "$observer/$1") && echo "# $1: $answer" && test "$answer" "$2" "$3"
}

# follows PROTECTION OBSERVATION
follows() {
	if has "$1"; then answers "$2" -eq 1; else answers "$2" -eq 0; fi
}

load_all() {
	for name in subject peer settler observer; do
		insmod "/run/modules/$name.ko" || return
	done
}

unload_all() {
	rmmod observer settler peer subject
}

refuses_bad_period() {
	! set_period soon && statistic_is ms -eq 1
}

# The moves that were under way have ended by the time that a statistic can be read.
pauses() {
	set_period 0 && sleep 0.2 && moves=$(statistic moves) && sleep 0.5 &&
		statistic_is moves -eq "$moves" && set_period 1 && keeps_moving subject
}

sleeper_is_shown() {
	cat $observer/sleep_inside >/dev/null &
	sleeper=$!
	eventually module_is subject pinned -eq 1 && eventually statistic_is oldest_pinned_ms -gt 200 &&
		grep -q ' subject_inner+' /proc/$sleeper/stack && grep -q ' vfs_read+' /proc/$sleeper/stack
	shown=$?
	kill $sleeper
	wait $sleeper
	[ $shown = 0 ] && eventually statistic_is pinned -eq 0
}

calls_between_cpus() {
	grep '^ *CAL:' /proc/interrupts | awk '{ print $2 + $3 }'
}

# Linux has calls of its own, as it wakes tasks.
idle_moves_interrupt_nobody() {
	calls=$(calls_between_cpus) moves=$(statistic moves) && sleep 2 &&
		calls=$(($(calls_between_cpus) - calls)) moves=$(($(statistic moves) - moves)) &&
		echo "# $calls calls in $moves moves" && [ $((calls * 10)) -lt "$moves" ]
}

unloads_during_moves() {
	for _ in $(seq 10); do
		unload_all && load_all && answers nine_arguments -eq 1 || return
	done
}

cpu_comes_and_goes() {
	echo 0 >/sys/devices/system/cpu/cpu1/online && answers callbacks -eq 1 &&
		echo 1 >/sys/devices/system/cpu/cpu1/online && answers old_address_goes -eq 1
}

# reported FUNCTION: by name, with its code, and with a backtrace that is sure of its callers.
reported() {
	logged "^RIP: 0010:$1\\+.* \\[subject\\]" && logged '^Code: .* <[0-9a-f]{2}> ' &&
		logged '^ answer_show\+' && logged '^ vfs_read\+'
}

warning_is_reported() {
	dmesg -C
	answers warning -eq 1 && reported subject_warn
}

oops_is_reported() {
	dmesg -C
	cat $observer/oops
	[ $? -gt 128 ] && reported subject_oops
}

check modules-load load_all
check period-can-be-set set_period 1
check bad-period-is-refused refuses_bad_period

for name in nine_arguments callbacks per_cpu_data exception_fixup jump_label user_copy backtrace \
	symbol_of_alias code_is_read_only; do
	check "works.$name" answers $name -eq 1
done

check runs-far follows far runs_far
check home-is-closed follows far load_address_is_nx
check settler-stays-far follows far settler_stays_far
check old-address-goes follows moves old_address_goes
check sleeper-pins-only-its-own follows moves sleeper_pins_only_its_own
check stored-return-changes follows encrypts stored_return_changes
check stack-moves follows stacks stack_moves

if has moves; then
	check random-bits answers random_bits -ge "$bits"
	check period-zero-pauses pauses
	check idle-moves-interrupt-nobody idle_moves_interrupt_nobody
	check sleeper-is-shown sleeper_is_shown
	check cpu-hot-plug cpu_comes_and_goes
	check no-move-failed statistic_is failed_moves -eq 0
else
	check no-random-bits answers random_bits -eq 0
fi
if has stacks; then
	check interrupts-keep-their-stack statistic_is stays_in_interrupt -gt 0
	check nested-calls-keep-theirs statistic_is stays_nested -gt 0
fi
check unloading unloads_during_moves

# Last, since these turn lockdep off.
check warning warning_is_reported
check oops oops_is_reported
finish
