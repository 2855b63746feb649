#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# soak.sh SECONDS: stress-ng, hackbench, CPU hot-plug and out-of-memory kills,
# all at once. The checks show that each ran; xtask judges the kernel's log.
# shellcheck source=ktap.sh
. "${0%/*}/ktap.sh"

seconds=$1
work=/dev/shm
group=/sys/fs/cgroup/hog

# repeat NAME: runs that function until time is up, noting each success.
repeat() {
	: >"$work/$1.rounds"
	until [ -e $work/stop ]; do
		"$1" >"$work/$1.log" 2>&1 || return
		echo >>"$work/$1.rounds"
	done
}

rounds() {
	wc -l <"$work/$1.rounds"
}

# ran NAME PID
ran() {
	wait "$2" && [ "$(rounds "$1")" -gt 0 ] && return
	tail -n 20 "$work/$1.log"
	return 1
}

stress() {
	stress-ng --timeout 20 --temp-path $work --fork 1 --dentry 1 --open 1 --open-max 1024 --pipe 1 \
		--sock 1 --udp 1 --msg 1 --eventfd 1 --mmap 1 --mmap-bytes 8M --access 1 --set 1
}

messages() {
	hackbench --groups 2 --fds 5 --loops 100 && hackbench --pipe --threads --groups 2 --fds 5 --loops 100
}

hotplug() {
	# CPUs 2 and 3 are all of node 1.
	for state in 0 1; do
		for cpu in 1 2 3; do
			echo $state >$work/cpus/cpu$cpu/online || return
		done
		sleep $((1 + 8 * state))
	done
}

# hog CGROUP: grows there until the kernel kills it.
hog() {
	(
		echo 0 >"$1/cgroup.procs"
		echo 1000 >/proc/self/oom_score_adj
		# Not one huge read: emulated, that can keep a CPU from going offline for so
		# long that the scheduler and RCU complain, on a stock kernel too.
		exec tail /dev/zero
	)
	[ $? -eq 137 ]
}

exhaust() {
	mkdir $group && echo 32M >$group/memory.max && hog $group && eventually rmdir $group &&
		hog /sys/fs/cgroup && sleep 10
}

# Linux 6.12.122 stops a dying CPU's fair server even if it has stopped, as it has
# when a busy host holds up the other CPUs, and then warns. No task here needs it.
# Turning it off stops it too, so each CPU does that itself, while its server runs.
for server in /sys/kernel/debug/sched/fair_server/cpu*; do
	[ ! -e "$server" ] || taskset -c "${server##*cpu}" sh -c "echo 0 >$server/runtime"
done

# Out of memory, the guest would spend minutes paging these in again over 9p, and
# has lost one to SIGBUS there. Touching a file moves it to the overlay's tmpfs.
for program in sh stress-ng hackbench tail sleep date wc mkdir rmdir awk; do
	command -v ldd >/dev/null || break
	program=$(command -v $program)
	{ echo "$program" && ldd "$program"; } | grep -o '/[^ ]*' | xargs touch -c
done

# stress-ng 0.15 overwrites its own stack if a CPU goes while it reads about its caches.
mkdir -p $work/cpus
mount --bind /sys/devices/system/cpu $work/cpus
mount -t tmpfs empty /sys/devices/system/cpu

echo +memory >/sys/fs/cgroup/cgroup.subtree_control
echo 1 >/proc/sys/vm/overcommit_memory
echo 0 >/proc/sys/vm/oom_dump_tasks

jobs=
for job in stress messages hotplug exhaust; do
	repeat $job &
	jobs="$jobs $job:$!"
done

end=$(($(date +%s) + seconds))
while left=$((end - $(date +%s))) && [ $left -gt 0 ]; do
	sleep $((left < 60 ? left : 60))
	echo "  rounds: stress-ng $(rounds stress), hackbench $(rounds messages), hot-plug $(rounds hotplug);" \
		"$(field oom_kill /proc/vmstat) out-of-memory kills; slab $(field Slab: /proc/meminfo) KiB" >&2
done
touch $work/stop

for job in $jobs; do
	check "${job%:*}" ran "${job%:*}" "${job#*:}"
done
umount /sys/devices/system/cpu $work/cpus
check out-of-memory-kills test "$(field oom_kill /proc/vmstat)" -ge 2
finish
