#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest. live-then-crash.sh TOOLS OUT [live]: asks the tools about the running kernel, crashes
# it, and then runs again in the kernel that saves the dump.
. ../guest/next-kernel.sh
. ./tools.sh

tools=$1
out=$2

if [ -e /proc/vmcore ]; then
	# The level that distributions use, which leaves out the most.
	tool makedumpfile -l -d 31 --message-level 4 /proc/vmcore "$out/vmcore" &&
		tool makedumpfile --dump-dmesg /proc/vmcore "$out/dmesg"
	exit
fi

sh ./prepare.sh "$out" || exit
perl -e '$0 = "sleeper"; $< = $> = 4321; sleep' &

if [ "$3" = live ]; then
	ask_drgn -k -- "$out/specimens" >"$out/drgn-live" 2>&1
	# shellcheck disable=SC2016 # The variables are bpftrace's.
	tool bpftrace -e 'kprobe:do_dentry_open {
		$file = (struct file *)arg0;
		printf("%s %d %s\n", curtask->comm, curtask->cred->uid.val,
		       str($file->f_path.dentry->d_name.name));
	}' -c '/usr/bin/setpriv --reuid 4321 /bin/cat /proc/version' >"$out/bpftrace" 2>&1
fi

load --load-panic "nr_cpus=1 irqpoll reset_devices" &&
	echo 1 >/proc/sys/kernel/panic_on_oops &&
	echo 1 >/sys/module/specimens/parameters/read_closed
