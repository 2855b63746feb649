# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2034,SC2154 # Shares variables with workload.sh.
# An operation is one message. The caller sets $tasks and $channel.

groups=2
# Each of a group's senders writes to each of as many receivers, once a loop.
senders=10
messages_per_loop=$((groups * senders * senders))
operations=$((80 * messages_per_loop))

prepare() {
	copy_programs hackbench
}

load() {
	set -- "--$tasks" --groups $groups --fds $senders --loops $(($1 / messages_per_loop))
	[ "$channel" = sockets ] || set -- "$@" --pipe
	metered hackbench "$@"
	expect '^Time: '
	# It may end with status 0 although a worker has failed.
	! grep -Eqv '^(Running in|Each sender|Time:) ' "$output" ||
		fail_with_output "hackbench complained"
}
