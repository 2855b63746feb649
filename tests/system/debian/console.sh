# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154 # The variables of debian.sh.
# Boots $work/disk, which has no network, and types at its serial console.

# boot NAME QEMU_ARGUMENT...: the console goes to $logs/NAME.console, and ttyS1 to $logs/NAME.output.
boot() {
	console=$logs/$1.console
	output=$logs/$1.output
	keyboard=$work/$1.keyboard
	typed=0
	shift
	mkfifo "$keyboard" && exec 3<>"$keyboard" || return
	# With ERMS, Linux clears pages by an instruction that QEMU emulates byte by byte.
	qemu-system-x86_64 -nodefaults -display none -no-reboot -accel tcg,thread=single -cpu max,erms=off \
		-smp 2 -m 4G -object memory-backend-ram,id=a,size=2G -numa node,memdev=a \
		-object memory-backend-ram,id=b,size=2G -numa node,memdev=b \
		-drive "file=$work/disk,format=raw,if=virtio" -serial stdio -serial "file:$output" \
		"$@" <&3 >"$console" 2>&1 &
	qemu=$!
	echo $qemu >>"$work/guests"
}

# QEMU 7.2 translates a library again for each address that it is mapped at, and a store to a page walks
# all its translations. Without norandmaps, clearing such a page can take long enough for a soft lockup.
boot_theirs() {
	boot "$@" -kernel "$work/root/boot/vmlinuz-$theirs" -initrd "$work/root/boot/initrd.img-$theirs" \
		-append "root=/dev/vda1 console=ttyS0 norandmaps"
}

# await SECONDS PATTERN: on the console.
await() {
	deadline=$(($(date +%s) + $1))
	until grep -aEqs "$2" "$console"; do
		if ! kill -0 "$qemu" || [ "$(date +%s)" -gt $deadline ]; then
			echo "# no '$2' in $console"
			return 1
		fi
		sleep 1
	done
}

log_in() {
	await 900 ' login: ' && echo root >&3 && await 120 'root@.*# '
}

# as_root COMMAND [SECONDS]: has its status. What it prints goes to $output.
as_root() {
	typed=$((typed + 1))
	printf '{ %s; } >/dev/ttyS1 2>&1 </dev/null; echo "command %s ended with $?."\n' "$1" $typed >&3
	await "${2:-600}" "command $typed ended with [0-9]+\\." &&
		grep -aq "command $typed ended with 0\\." "$console"
}

power_off() {
	echo poweroff >&3
	await 300 'reboot: Power down' && wait "$qemu"
}
