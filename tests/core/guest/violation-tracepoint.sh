#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Each violation fires the tracepoint, even if the rate limit keeps it out of the log.
. ../../common/ktap.sh

tracing=/sys/kernel/tracing
event=$tracing/events/ironheap/ironheap_violation
count=25

traced() {
	grep -Ec " ironheap_violation: $1" $tracing/trace
}

echo 'kind == "double_free"' >$event/filter
echo 1 >$event/enable
provoke SLAB_FREE_CROSS
for _ in $(seq $count); do
	echo SLAB_FREE_DOUBLE >/sys/kernel/debug/provoke-crash/DIRECT
done

cache=lkdtm-heap-double_free
fields="call_site=[^ ]+\+0x.* kind=double_free cache=$cache: double free in cache $cache\$"
check fields test "$(traced "$fields")" = $count
check filter test "$(traced '.*kind=wrong_cache_free')" = 0
check beyond-the-rate-limit test "$(dmesg | grep -c 'ironheap: double free')" -lt $count
finish
