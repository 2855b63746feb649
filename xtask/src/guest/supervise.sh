# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash disable=SC2154,SC3003,SC3045
# Process 1, once on the host's files: runs the command and reports to xtask on
# descriptor 4. Ports 1 to 3 are the command's standard streams.

job=/run/xtask
$job/bin/busybox --install -s $job/bin
export PATH=$job/bin
# Sets image, release, directory, end_mark, heartbeat and terminal.
# shellcheck source=/dev/null
. $job/settings

stop() {
	echo "$1" >&4
	# xtask answers when it has all the output.
	read -r _ <&4
	reboot -f
}

mkdir -p /dev/pts /dev/shm /dev/mqueue
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
# A kernel may be configured without any of these.
{
	mount -t devpts devpts /dev/pts
	mount -t tmpfs shm /dev/shm
	mount -t mqueue mqueue /dev/mqueue
	mount -t debugfs debugfs /sys/kernel/debug
	mount -t tracefs tracefs /sys/kernel/tracing
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	ip link set lo up
	# The host's module options and blacklists are for its own kernel.
	mount -t tmpfs modprobe.d /etc/modprobe.d
} 2>/dev/null
hostname guest

if [ -d "$image/lib/modules/$release" ]; then
	mkdir -p "/lib/modules/$release"
	mount -o bind "$image/lib/modules/$release" "/lib/modules/$release" ||
		stop "failed cannot mount the kernel's modules"
fi
cd "$directory" || stop "failed it cannot see the working directory; start from another"

for check in "$job"/checks/*; do
	[ -e "$check" ] || continue
	said=$(sh $job/check.sh "$check" 2>&1 </dev/null 4>&-)
	printf 'check %s %s %s\n' "${check##*/}" $? "${said##*$'\n'}" >&4
done

# The helpers must outlive a command that exhausts memory.
echo -1000 >/proc/self/oom_score_adj
mkfifo $job/stdin $job/stdout $job/stderr $job/silence
if [ "$heartbeat" = yes ]; then
	while echo alive >&4; do
		# Sleeps without a fork.
		read -r -t 2 _
	done <>$job/silence &
	# A busy guest is not a hung one.
	renice -n -20 -p $!
fi
# A port can be open only once, so the command gets pipes: it may open /dev/stdout.
cat /dev/vport0p1 >$job/stdin &
{ cat $job/stdout; printf %s "$end_mark"; } >/dev/vport0p2 &
stdout=$!
{ cat $job/stderr; printf %s "$end_mark"; } >/dev/vport0p3 &
stderr=$!

(
	echo 0 >/proc/self/oom_score_adj
	exec <$job/stdin >$job/stdout 2>$job/stderr 4>&-
	[ "$terminal" = no ] || exec setsid -c /bin/sh $job/command <>/dev/hvc0 >&0 2>&0
	exec setsid /bin/sh $job/command
)
status=$?

# What the command left running would hold the pipes open for ever. Process 1
# and its helpers are in session 0, as are kernel threads.
for stat in /proc/[0-9]*/stat; do
	read -r line <"$stat" || continue
	# shellcheck disable=SC2086
	set -- ${line##*) }
	[ "$4" = 0 ] || kill -KILL "-$3"
done 2>/dev/null
wait $stdout $stderr
stop "exit $status"
