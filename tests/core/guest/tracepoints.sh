#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The kmem tracepoints fire, with the caller and the sizes.
. ../../common/ktap.sh

tracing=/sys/kernel/tracing
trace=/dev/shm/trace

switch_events() {
	for event in kmalloc kfree kmem_cache_alloc kmem_cache_free; do
		echo "$1" >$tracing/events/kmem/$event/enable
	done
}

traced() {
	grep -Eq " $1: call_site=$2" $trace
}

sizes_are_consistent() {
	sed -n 's/.* bytes_req=\([0-9]*\) bytes_alloc=\([0-9]*\) .*/\1 \2/p' $trace |
		awk '$1 > $2 { print "# " $0; bad = 1 } END { exit bad || !NR }'
}

switch_events 1
echo | cat >/dev/null
switch_events 0
cat $tracing/trace >$trace

check kmalloc traced kmalloc alloc_pipe_info
check kfree traced kfree free_pipe_info
check kmem_cache_alloc traced kmem_cache_alloc getname_flags
check kmem_cache_free traced kmem_cache_free '.* name=names_cache'
check sizes sizes_are_consistent
finish
