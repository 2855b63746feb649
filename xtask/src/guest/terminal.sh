# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash disable=SC2154,SC3045
# Part of supervise.sh: a pseudo-terminal for the command, joined to the user's through port 5.
# A virtio console would not do, as QEMU drops its output when the host is slow to read.
# The master is descriptor 5, the port 6, and the command's side 7.

open_terminal() {
	until [ -e /dev/vport0p5 ]; do
		sleep 0.05
	done
	exec 5<>/dev/ptmx 6<>/dev/vport0p5
	# TIOCSPTLCK, which busybox has no applet for.
	# shellcheck disable=SC2016
	"$perl" -e 'ioctl STDIN, 0x40045431, $lock = pack "i", 0 or exit 1' <&5 ||
		stop "failed cannot run $perl, to unlock a terminal"
	# shellcheck disable=SC2086 # One setting a word.
	stty $terminal_modes <&5
	# Reading the master fails once every holder of the other side has closed it.
	{ cat 2>/dev/null; printf %s "$end_mark"; } <&5 >&6 &
	relays="$relays $!"
	{ cat; } <&6 >&5 &
	exec 7<>/dev/pts/0
}

# Makes it those standard streams that are the user's terminal, and the controlling terminal.
exec_on_terminal() {
	for stream in $terminal_streams; do
		eval "exec $stream<&7"
	done
	# setsid takes the terminal from standard input, which may be a pipe.
	exec 8<&0 <&7 5<&- 6<&- 7<&-
	exec setsid -c sh -c 'exec "$@" <&8 8<&-' sh "$@"
}
