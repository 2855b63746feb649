#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# A memory cgroup pays for the holes that it leaves in slabs, and their memory comes back.
# Sizes are in KiB.
. ../../common/ktap.sh
. ./controls.sh
. ./holes.sh

caches="0 1 2 3 4 5 6 7"
group=/sys/fs/cgroup/test
limit=$((32 << 10))
allowance=$(($(field MemTotal: /proc/meminfo) / 64))

# inside GROUP COMMAND...: in a process that may be killed for it.
inside() {
	(echo 0 >"$1/cgroup.procs" && shift && "$@")
} 2>/dev/null

slab_growth() {
	echo $(($(field Slab: /proc/meminfo) - slab_at_start))
}

# debt slab_debt|slab_debt_charged
debt() {
	echo $(($(field "$1" $group/memory.stat) >> 10))
}

# begin MEMORY_MAX
begin() {
	force scan
	slab_at_start=$(field Slab: /proc/meminfo)
	most_uncharged=0
	mkdir $group && echo "$1" >$group/memory.max
}

end() {
	release
	eventually rmdir $group
}

# measure LABEL
measure() {
	read -r charged <$group/memory.current
	grown=$(slab_growth)
	uncharged=$((grown - (charged >> 10)))
	[ $uncharged -le "$most_uncharged" ] || most_uncharged=$uncharged
	echo "# $1: Slab grew by $grown, uncharged $uncharged," \
		"owed $(debt slab_debt), of which charged $(debt slab_debt_charged)"
}

# The lower bound shows that there were holes to pay for.
stayed_within_target() {
	echo "# at most $most_uncharged uncharged, against $((limit + allowance))"
	[ "$most_uncharged" -gt $((limit / 2)) ] && [ "$most_uncharged" -le $((limit + allowance)) ]
}

# in_each_cache ACTION
in_each_cache() {
	for cache in $caches; do
		inside $group holes "$1" "$cache"
		measure "$1 $cache"
	done
}

slab_is_back() {
	[ "$(slab_growth)" -le $allowance ]
}

# The scan that follows a cgroup's removal can wait, for 63 times as long as the last one took.
slab_comes_back() {
	for _ in $(seq 15); do
		eventually slab_is_back && return
	done
	return 1
}

insmod /run/modules/holes.ko
echo +memory >/sys/fs/cgroup/cgroup.subtree_control

# After each scan below, the holes are free slots. Their slabs then outlast the last object.
begin ${limit}K
in_each_cache sieve
check one-in-128-stays-within-target stayed_within_target
force scan
end
check memory-returns-when-cgroup-goes slab_comes_back

begin ${limit}K
in_each_cache thin
check thinning-stays-within-target stayed_within_target
check excess-is-charged test "$(debt slab_debt_charged)" -gt $((limit / 2))
force scan
release
check memory-returns-before-cgroup-oom inside $group use_memory $((limit * 3 / 4))
check charge-is-dropped test "$(debt slab_debt_charged)" = 0
end

# Each child alone stays within what it may owe. Every other one leaves its debt behind.
begin ${limit}K
echo +memory >$group/cgroup.subtree_control
for cache in $caches; do
	mkdir "$group/$cache" && echo ${limit}K >"$group/$cache/memory.max"
done
for cache in $caches; do
	inside "$group/$cache" holes thin "$cache"
	[ $((cache % 2)) = 1 ] || eventually rmdir "$group/$cache"
	measure "child $cache"
done
check children-gain-nothing stayed_within_target
rmdir $group/[1357]
end

# So small a cgroup would be killed before the machine's own budget called for a scan.
churn() {
	holes churn 0 && holes churn 0
}
begin 2M
scans=$(statistic scans)
check churner-is-not-killed inside $group churn
measure "churn, with $(($(statistic scans) - scans)) scans"
check churner-left-holes test "$(debt slab_debt)" -gt 1024
check churner-is-not-charged test "$(debt slab_debt_charged)" = 0
check churner-never-met-its-limit test "$(field max $group/memory.events)" = 0
end

# pressure.sh has what becomes of such holes.
begin max
in_each_cache thin
check unlimited-cgroup-is-not-charged test "$(debt slab_debt_charged)" = 0
end
finish
