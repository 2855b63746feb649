#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The sample driver, and modules that drop things at awkward times or never, built out of tree.
. ../../common/ktap.sh

connections=$TEST_PROGRAMS/connections
tracing=/sys/kernel/tracing

# has_caches PREFIX COUNT
has_caches() {
	[ "$(grep -c "^$1" /proc/slabinfo)" = "$2" ]
}

has_connections() {
	grep -Eq "^rust_cache_connection +$1 " /proc/slabinfo
}

# has_devices PREFIX COUNT
has_devices() {
	[ "$(grep -c " $1" /proc/misc)" = "$2" ]
}

# unloads_with_barriers MODULE TEST...: TEST is for the number of rmmod's calls of rcu_barrier().
unloads_with_barriers() {
	echo 'p:barrier rcu_barrier' >$tracing/kprobe_events && true >$tracing/trace &&
		echo 1 >$tracing/events/kprobes/enable && echo 1 >$tracing/tracing_on || return
	sh -c 'echo $$ >"$0" && exec rmmod "$1"' $tracing/set_event_pid "$1"
	status=$?
	barriers=$(grep -c ' barrier: ' $tracing/trace)
	echo 0 >$tracing/events/kprobes/enable && true >$tracing/kprobe_events || return
	shift
	echo "# $barriers barriers"
	[ $status = 0 ] && test "$barriers" "$@"
}

# The file is closed as the subshell ends.
reads_after_failed_init() (
	eventually [ -e /dev/quitter ] && exec 3</dev/quitter &&
		eventually logged '^quitter: waiting for its files' && [ "$(head -n1 <&3)" = here ]
)

has_failed() {
	! wait "$1"
}

check loads insmod /run/modules/rust_cache.ko
check each-connection-is-one-object "$connections" one-object
for case in one-allocation loopback peers refusals full-inbox full-table race; do
	check $case "$connections" $case
done
check no-connection-is-left eventually has_connections 0
check unloads-with-work-and-callbacks-pending "$connections" unload
check its-cache-is-gone has_caches rust_cache_ 0
check its-device-is-gone [ ! -e /dev/rust_cache ]

check drops-without-sleeping insmod /run/modules/dropper.ko
check only-the-last-cache-is-left has_caches 'dropper ' 1
check dropper-unloads rmmod dropper
check no-cache-is-left has_caches 'dropper ' 0

check relay-loads insmod /run/modules/relay.ko
check relay-has-its-caches has_caches relay_ 2
check bystander-loads insmod /run/modules/bystander.ko
check bystander-waits-for-nothing unloads_with_barriers bystander = 0
check relay-unloads unloads_with_barriers relay -gt 0
check relay-finished-first logged '^relay: finished'
check relay-has-left-no-cache has_caches relay_ 0

check forgetter-loads insmod /run/modules/forgetter.ko
check forgetter-has-its-devices has_devices forgotten 2
check forgetter-unloads rmmod forgetter
check forgetter-finished-first logged '^forgetter: finished'
check forgetter-has-left-no-device has_devices forgotten 0

insmod /run/modules/quitter.ko 2>/dev/null &
loader=$!
check file-outlasts-failed-init reads_after_failed_init
check quitter-fails has_failed $loader
check quitter-finished-first logged '^quitter: finished'
check quitter-has-left-no-cache has_caches quitter_ 0
finish
