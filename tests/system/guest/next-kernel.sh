# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced in a guest: has kexec start the same kernel, which then runs the same command.

# shellcheck source=/dev/null
. /run/xtask/settings

# boot_argument NAME: the last one's value.
boot_argument() {
	tr ' ' '\n' </proc/cmdline | sed -n "s/^$1=//p" | tail -n 1
}

# load OPTION ARGUMENTS: this kernel, with the initramfs that it had, and all that is in /run/xtask.
load() {
	mkdir /dev/shm/next && cp -a /run/xtask /run/modules /dev/shm/next && (
		cd /dev/shm/next && mv xtask/init.sh init && cp init xtask/init.sh &&
			mkdir bin && mv xtask/bin/busybox bin && rm -r xtask/bin &&
			find xtask -type p -delete && find . | bin/busybox cpio -o -H newc >../next.cpio
	) && kexec --kexec-syscall "$1" "${image:?}/bzImage" --initrd=/dev/shm/next.cpio \
		--append="$(cat /proc/cmdline) $2"
}
