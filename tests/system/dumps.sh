#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# drgn and bpftrace on a running kernel with every layer, and crash and drgn on its filtered dump.
. ./steps.sh
. ../common/xtask.sh
. debuggers/answers.sh
. debuggers/tools.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod a+rx "$work"
tools=$work/tools
cd debuggers || exit

unpack_tools() {
	debian_13_sources >"$work/sources.list" &&
		mmdebstrap --quiet --variant=extract --include=bpftrace,crash,makedumpfile,python3-drgn \
			--aptopt='Acquire::Check-Valid-Until "false"' trixie "$tools" "$work/sources.list"
}

find_kernel() {
	image=$(xtask build-kernel --profile workbench) && image=${image%/*} &&
		KERNEL_TREE=$(xtask build-kernel --profile workbench --dry-run) && KERNEL_TREE=${KERNEL_TREE%/*}
}

# dumps live|- OPTION...: the oops makes the status 125.
dumps() {
	asks=$1
	shift
	xtask run --profile workbench --memory 2G --append crashkernel=256M --timeout 900 \
		--module specimens --out "$out" "$@" -- \
		env KERNEL_TREE="$KERNEL_TREE" sh live-then-crash.sh "$tools" "$out" "$asks"
	[ $? = 125 ] && [ -s "$out/vmcore" ]
}

ask_crash() {
	tool crash -s "$image/vmlinux" "$out/vmcore" <<-EOF
		mod -s specimens $out/specimens.ko
		echo == tasks
		ps
		echo == crashed
		bt
		echo == backtrace
		bt 2
		echo == all
		foreach bt
		echo == files
		files 1
		echo == object
		rd -32 $(printf %x "$(sed -n 's/^live //p' "$out/specimens")")
		echo == memory
		kmem -i
		exit
	EOF
}

# check_drgn PREFIX FILE
check_drgn() {
	check_answers "$1" "$2"
	check "$1.tasks" says "$2" tasks '(^|;)kthreadd 0;.*;sleeper 4321;'
	check "$1.backtrace" says "$2" backtrace ' schedule .* kthreadd .* ret_from_fork'
}

# check_dump PREFIX
check_dump() {
	check "$1.log" grep -q 'ironheap: blocked access in cache specimen_closed' "$out/dmesg"
	ask_drgn -c "$out/vmcore" -- "$out/specimens" crashed >"$out/drgn" 2>&1
	check_drgn "$1.drgn" "$out/drgn"
	check "$1.drgn.crashed" says "$out/drgn" crashed ' read_closed .* vfs_write '
	ask_crash >"$out/crash" 2>&1
	check "$1.crash.tasks" says "$out/crash" tasks '\[kthreadd\];.* sleeper;'
	check "$1.crash.crashed" says "$out/crash" crashed 'RIP: read_closed.* vfs_write '
	check "$1.crash.backtrace" says "$out/crash" backtrace ' schedule at .* kthreadd at '
	check "$1.crash.all-backtraces" says "$out/crash" all 'COMMAND: "sleeper";.* do_syscall_64 '
	check "$1.crash.files" says "$out/crash" files 'CHR +/dev/'
	check "$1.crash.object" says "$out/crash" object ': +5ca1ab1e '
	check "$1.crash.memory" says "$out/crash" memory 'TOTAL MEM +[0-9]+ '
}

step unpacks-the-tools unpack_tools
step finds-the-kernel find_kernel

out=$work/four-levels
step four-levels.dumps dumps live --append no5lvl
check_drgn live.drgn "$out/drgn-live"
check live.bpftrace grep -qx 'cat 4321 version' "$out/bpftrace"
check_dump four-levels

out=$work/five-levels
step five-levels.dumps dumps - --cpu max --append ironheap.ksmap_gate=private
check_dump five-levels
finish
