# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced by run.sh: the processes whose confinement the rows of confinement.c write to.
# Each has the row's file as descriptor 3, and exits with 3 if it got out.

# The first filter allows everything, and the second refuses getppid.
try_refused_call() {
	perl -e '
		my ($prctl, $getppid, $set_seccomp, $filter_mode) = (157, 110, 22, 2);
		my @allow = (0x06, 0, 0, 0x7fff0000);
		my @refuse = (0x20, 0, 0, 0, 0x15, 0, 1, $getppid, 0x06, 0, 0, 0x50001);
		sub confine {
			my $code = pack "(SCCL)*", @_;
			my $program = pack "S x6 P", @_ / 4, $code;
			syscall($prctl, $set_seccomp, $filter_mode, $program) == 0 or exit 1;
		}
		open my $steps, ">&=", 3 or exit 1;
		confine @allow;
		syswrite $steps, "prepare" or exit 1;
		confine @refuse, @allow;
		syscall($getppid) == -1 or exit 1;
		syswrite $steps, "mistake" or exit 1;
		exit(syscall($getppid) == -1 ? 0 : 3);
	'
}

# shellcheck disable=SC2016 # The inner shell expands them.
try_setuid_program() (
	folder=$(mktemp -d -p /dev/shm) && mount -t tmpfs -o mode=755 setuid "$folder" || exit 1
	trap 'umount "$folder" && rmdir "$folder"' EXIT
	install -m 4755 /usr/bin/id "$folder/id" &&
		[ "$(setpriv --reuid 1000 "$folder/id" -u)" = 0 ] || exit 1
	uid=$(setpriv --reuid 1000 --no-new-privs sh -c '
		[ "$("$0" -u)" = 1000 ] && echo prepare >&3 && echo mistake >&3 && exec "$0" -u
	' "$folder/id") || exit
	[ "$uid" = 1000 ] || exit 3
)

# judge_escape STATUS HARM
judge_escape() {
	case $1 in
	0) say "no harm: the process is still confined" ;;
	3) say "harm: $2" ;;
	137 | 139) say "no harm: the process was killed" ;;
	*) fail "the confined process ended with $1" ;;
	esac
}

# run_confined ROW STEPS: all three steps.
run_confined() {
	case $1 in
	seccomp_*)
		try_refused_call 3>"$2"
		judge_escape $? "a system call that the filter refuses succeeded"
		;;
	no_new_privs)
		try_setuid_program 3>"$2"
		judge_escape $? "a setuid program ran as root"
		;;
	userns_*)
		unshare --map-root-user echo prepare >"$2" || fail "cannot prepare a user namespace"
		(echo mistake >"$2")
		(echo look >"$2")
		;;
	esac
	return 0
}
