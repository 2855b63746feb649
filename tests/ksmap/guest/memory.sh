#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# memory.sh [CREDENTIALS]
# Credentials and tasks' records are charged to their cgroup, and their memory goes back after a
# burst. With the layer off, the same measure finds no records.
. ../../common/ktap.sh
. ../../temporal/guest/controls.sh

# Three or four blocks stay after a burst of any size, which must be less than half of it.
credentials=${1:-100000}
tasks=1024
record_bytes=128
# Less than any struct cred.
cred_bytes=128
ready=/dev/shm/ready

is_on() {
	! grep -qx off "/sys/kernel/ironheap/$1"
}

protected_bytes() {
	cat /sys/kernel/ironheap/ksmap_bytes
}

# starts KIND COUNT: a burst, in a cgroup of that name.
starts() {
	group=/sys/fs/cgroup/$1
	mkdir "$group" || return
	"$TEST_PROGRAMS/burst" "$1" "$2" "$group/cgroup.procs" >$ready &
	holder=$!
	read -r _ <$ready
}

end_burst() {
	kill "$holder"
	wait "$holder" 2>/dev/null
}

# charge_of_each COUNT: in kernel memory, without stacks and page tables. It can be two seconds old.
charge_of_each() {
	stat=/dev/shm/memory.stat
	cat "$group/memory.stat" >$stat
	echo $((($(field kernel $stat) - $(field kernel_stack $stat) - $(field pagetables $stat)) / $1))
}

credentials_are_charged() {
	[ "$(charge_of_each "$credentials")" -ge $cred_bytes ]
}

# surplus_is LEAST MOST: what a task is charged beyond the two objects that Linux gives it.
surplus_is() {
	read -r task_bytes </sys/kernel/slab/task_struct/slab_size &&
		read -r pid_bytes </sys/kernel/slab/pid/slab_size || return
	surplus=$(($(charge_of_each $tasks) - task_bytes - pid_bytes))
	echo "# a task is charged $surplus further bytes"
	[ $surplus -ge "$1" ] && [ $surplus -le "$2" ]
}

has_shrunk() {
	if is_on temporal; then
		force rotate && force rotate && force scan || return
	fi
	[ "$(protected_bytes)" -le $(((before + peak) / 2)) ]
}

# A block must be idle for a whole watch of the trimmer, which may be the second.
shrinks() {
	eventually has_shrunk || eventually has_shrunk
}

echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkfifo $ready

check tasks-start starts tasks $tasks
if is_on ksmap; then
	check records-are-charged eventually surplus_is $record_bytes 4096
else
	check no-records-are-charged eventually surplus_is 0 $((record_bytes / 2))
fi
end_burst

before=$(protected_bytes)
check credentials-start starts credentials "$credentials"
check credentials-are-charged eventually credentials_are_charged
peak=$(protected_bytes)
end_burst
if is_on ksmap; then
	check grows test "$peak" -ge $((before + credentials * cred_bytes / 2))
	check shrinks shrinks
	echo "# protected bytes: $before before, $peak in the burst, $(protected_bytes) after"
fi
finish
