#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Injected allocation failures reach the caller, and end when switched off.
. ../../common/ktap.sh

failslab=/sys/kernel/debug/failslab

# Shell built-ins only, so that the open is all that allocates.
open_as_marked_task() (
	echo 1 >/proc/self/make-it-fail
	true </proc/version
)

open_fails() {
	open_as_marked_task 2>&1 | grep -q 'Cannot allocate memory'
}

# Fails each allocation of a file's creation in turn. Some have a second way.
each_allocation_fails_in_turn() {
	failures=0
	for nth in $(seq 30); do
		(echo "$nth" >/proc/self/fail-nth && true >"/dev/shm/$nth") 2>/dev/null ||
			failures=$((failures + 1))
	done
	[ $failures -ge 2 ] && [ -e /dev/shm/30 ]
}

echo N >$failslab/ignore-gfp-wait
echo Y >$failslab/task-filter
echo 0 >$failslab/verbose
echo -1 >$failslab/times
echo 100 >$failslab/probability
check marked-task-fails open_fails
check other-tasks-do-not make_files /dev/shm/others 100
echo 0 >$failslab/probability
check switched-off open_as_marked_task
check fail-nth each_allocation_fails_in_turn
finish
