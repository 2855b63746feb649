#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# kprobes and BPF, on the kernel, on the code that writes credentials and on a moving module.
. ../../common/ktap.sh
. ./layers.sh

tracing=/sys/kernel/tracing

# fires DEFINITION PATTERN COMMAND...
fires() {
	echo "$1" >$tracing/kprobe_events && echo 1 >$tracing/events/kprobes/enable || return
	pattern=$2
	shift 2
	"$@" && grep -q "$pattern" $tracing/trace
	fired=$?
	echo 0 >$tracing/events/kprobes/enable && true >$tracing/kprobe_events &&
		true >$tracing/trace && return $fired
}

is_refused() {
	! echo "p:inside $1" >$tracing/kprobe_events
}

become_4321() {
	perl -e '$< = 4321'
}

find_init() {
	echo 1 >$facts/pid
}

check_layers boot
# Its oops has turned tracing off.
echo 1 >$tracing/tracing_on
check bpf-reads-credentials test 4321 = \
	"$("$TEST_PROGRAMS/uid_probe" __x64_sys_getppid "$(fact cred_offset)" "$(fact uid_offset)")"
check kprobe-reads-credentials \
	fires "p:commit commit_creds uid=+$(fact uid_offset)(%di):u32" 'uid=4321' become_4321
check kretprobe-returns-to-an-alias fires 'r:found find_vpid' ' found: ' find_init
check moving-code-is-refused is_refused landmarks:set_pid
check its-wrapper-is-not fires 'p:entered landmarks:set_pid.wrapper' ' entered: ' find_init
finish
