#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Starts a second kernel by kexec, and a third by crashing that. Each runs this script.
# The third reads the second's memory, and prints the results of all three.
. ./layers.sh
. ./next-kernel.sh

results=/run/xtask/results
stage=$(boot_argument test_stage)

# The first two stages keep their results for the last.
. ../../common/ktap.sh >/dev/null
[ ! -e $results ] || ktap_count=$(grep -c '^\(not \)\?ok ' $results)

case $stage in
'')
	check_layers first >$results
	load --load "test_stage=second first_partitions=$(fact partitions)" >&2 && kexec --exec
	;;
second)
	check_layers after-kexec >>$results
	first_partitions=$(boot_argument first_partitions)
	check after-kexec.other-partitions test "$(fact partitions)" != "${first_partitions:?}" >>$results
	perl -e '$< = $> = 4321; sleep' &
	eventually grep -q '^Uid:.4321' /proc/$!/status && echo $! >$facts/pid
	# After this, the object's slab has outlived its window's turn.
	check after-kexec.progress layers_make_progress >>$results
	landmarks="$(fact object),$(fact task),$(fact cred_offset),$(fact uid_offset)"
	load --load-panic "test_stage=third landmarks_at=$landmarks nr_cpus=1 irqpoll reset_devices" >&2 &&
		echo 1 >/proc/sys/kernel/panic_on_oops && provoke BUG
	;;
third)
	echo "KTAP version 1"
	cat $results
	landmarks=$(boot_argument landmarks_at | tr , ' ')
	# shellcheck disable=SC2086 # One number a word.
	found=$("$TEST_PROGRAMS/read_dump" $landmarks)
	check dump.slab-object test "${found% *}" = a-slab-object
	check dump.credentials test "${found#* }" = 4321
	check_layers after-crash
	finish
	;;
esac
