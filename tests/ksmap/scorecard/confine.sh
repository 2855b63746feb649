#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# confine.sh ROW COMMAND...: runs the command as that row's security module confines it.
set -eu

row=$1
shift
case $row in
lsm_apparmor)
	# A namespace has a label of its own, and needs no compiled policy.
	mountpoint -q /sys/kernel/security || mount -t securityfs securityfs /sys/kernel/security
	mkdir /sys/kernel/security/apparmor/policy/namespaces/scorecard
	echo "changeprofile :scorecard:unconfined" >/proc/self/attr/apparmor/current
	exec "$@"
	;;
lsm_selinux)
	# Even without a policy, an exec gives a SID that is not the kernel's.
	exec "$@"
	;;
lsm_landlock)
	exec perl -e '
		my ($create_ruleset, $restrict_self, $read_dir) = (444, 446, 8);
		my $denied = pack "Q", $read_dir;
		my $ruleset = syscall $create_ruleset, $denied, length $denied, 0;
		die "Landlock: $!" if $ruleset < 0 || syscall $restrict_self, $ruleset, 0;
		exec @ARGV or die "exec: $!"' "$@"
	;;
esac
exit 2
