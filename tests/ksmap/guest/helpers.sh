#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The paths of user-mode helpers are read-only, but can be set as ever, and take effect.
. ../../common/ktap.sh

work=/dev/shm/helpers
sysctls=/proc/sys/kernel

# holds FILE TEXT
holds() {
	[ -f "$1" ] && [ "$(cat "$1")" = "$2" ]
}

# takes FILE TEXT
takes() {
	echo "$2" >"$1" && holds "$1" "$2"
}

# truncates FILE LENGTH
truncates() {
	printf '%0300d' 0 >"$1" && holds "$1" "$(printf "%0$2d" 0)"
}

# two_writes FILE STRICTNESS RESULT
two_writes() {
	echo "$2" >$sysctls/sysctl_writes_strict &&
		{ printf /one && printf /two; } >"$1" && holds "$1" "$3"
}

# check_string SYSCTL LENGTH
check_string() {
	before=$(cat "$sysctls/$1")
	check "$1-reads-back" takes "$sysctls/$1" /no/such/program
	check "$1-truncates" truncates "$sysctls/$1" "$2"
	check "$1-starts-again" two_writes "$sysctls/$1" -1 /two
	check "$1-appends" two_writes "$sysctls/$1" 1 /one/two
	echo "$before" >"$sysctls/$1"
}

dumps_core() {
	takes $sysctls/core_pattern "$work/dump.%s" || return
	sh -c 'ulimit -c unlimited && kill -ABRT $$'
	[ -s $work/dump.6 ]
}

# An unknown file system has the kernel ask for its module.
runs_modprobe() {
	rm -f $work/arguments
	takes $sysctls/modprobe $work/helper && ! mount -t unknown none $work/mount &&
		holds $work/arguments "-q -- fs-unknown"
}

# limits SYSCTL: takes CAP_SYS_BOOT from helpers, which cannot be undone.
limits() {
	boot=$((1 << 22))
	read -r low high <<-EOT
		$(cat "$sysctls/usermodehelper/$1")
	EOT
	fewer=$(printf '%s\t%s' $((low & ~boot)) "$high")
	[ $((low & boot)) != 0 ] && takes "$sysctls/usermodehelper/$1" "$fewer" &&
		echo "$low $high" >"$sysctls/usermodehelper/$1" &&
		holds "$sysctls/usermodehelper/$1" "$fewer"
}

# CAP_SYS_ADMIN, the bit below, stays.
helper_lacks_boot() {
	runs_modprobe && [ $((0x$(field CapBnd: $work/status) >> 21 & 3)) = 1 ]
}

# releases CGROUP: whether the agent is told that it has become empty.
releases() {
	mkdir "$work/mount/$1" && echo 1 >"$work/mount/$1/notify_on_release" &&
		sh -c 'echo $$ >"$0"' "$work/mount/$1/cgroup.procs" &&
		eventually holds $work/arguments "/$1"
}

agent_from_mount() {
	mount -t cgroup -o none,name=helpers,release_agent=$work/helper cgroup $work/mount &&
		grep -q "release_agent=$work/helper" /proc/mounts && releases first
}

agent_from_file() {
	mv $work/helper $work/agent && takes $work/mount/release_agent $work/agent && releases second
}

mkdir $work && mount -t tmpfs helpers $work && mkdir $work/mount || exit
cat >$work/helper <<EOT
#!/bin/sh
cat /proc/self/status >$work/status
echo "\$*" >$work/arguments
EOT
chmod +x $work/helper
modprobe=$(cat $sysctls/modprobe)

check_string modprobe 255
check_string core_pattern 127
check_string poweroff_cmd 255
if [ -e $sysctls/hotplug ]; then
	check_string hotplug 255
	check uevent_helper-reads-back takes /sys/kernel/uevent_helper /no/such/program
	check uevent_helper-empties takes /sys/kernel/uevent_helper ""
fi
check core-dump dumps_core
check modprobe-runs runs_modprobe
check bset-only-shrinks limits bset
check inheritable-only-shrinks limits inheritable
check bset-limits-helpers helper_lacks_boot
echo "$modprobe" >$sysctls/modprobe
check release_agent-from-mount agent_from_mount
check release_agent-from-file agent_from_file
finish
