#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest of modules.sh: `use.sh FOLDER NAME...` does one thing for each name, and writes what came of it there.
# shellcheck disable=SC2016 # The variables in quotes are Perl's.

# The ID of the PCI Express root, PNP0A08.
use_acpi_call() {
	modprobe acpi_call && printf '%s\n' '\_SB.PCI0._HID' >/proc/acpi/call && tr -d '\0' </proc/acpi/call
}

# Both need jool_common, which answers on netlink and needs some of the kernel's own modules.
use_jool() {
	modprobe -a jool jool_siit && genl ctrl get name Jool
}

# It reads all of memory while it loads. This prints the dump's magic number and its size.
use_lime() {
	modprobe lime path=/proc/self/fd/1 format=lime timeout=0 | {
		dd bs=4 count=1 status=none && printf ' ' && wc -c
	}
}

# LTTNG_KERNEL_ABI_TRACEPOINT_LIST returns a file that lists the probes' events.
use_lttng() {
	modprobe -a lttng-tracer lttng-probe-sched && perl -e '
		open(my $tracer, "+<", "/proc/lttng") or die $!;
		open(my $list, "<&=", ioctl($tracer, 0xf647, 0)) or die $!;
		print <$list>'
}

use_v4l2loopback() {
	modprobe v4l2loopback card_label=looped && cat /sys/class/video4linux/video0/name
}

# Whether the device is readable, before and after VPOLL_IO_ADDEVENTS has said so.
use_vpoll() {
	modprobe vpoll && perl -e '
		open(my $device, "+<", "/dev/vpoll") or die $!;
		sub readable { vec(my $set = "", fileno $device, 1) = 1; scalar select($set, undef, undef, 0) }
		print readable(), " ";
		ioctl($device, 0x5e01, 1) or die $!;
		print readable()'
}

# By an alias, as iptables would ask for it.
use_xtables() {
	modprobe ipt_condition && ls -d /proc/net/nf_condition
}

# The rest of each package. LTTng's test of clocks would replace the real one.
use_unloadable() {
	found=
	for module in /run/modules/*.ko; do
		module=$(basename "$module" .ko)
		[ "$module" = lttng-clock-plugin-test ] || modprobe "$module" || found="$found $module"
	done
	echo "${found:-none}"
}

out=$1
shift
for name; do
	"use_$name" >"$out/$name" 2>&1 || echo "status $?" >>"$out/$name"
done
