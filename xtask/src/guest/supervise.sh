# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash disable=SC2154,SC3003,SC3045
# Process 1, once on the host's files: runs the command and reports to xtask on
# descriptor 4. Ports 1 to 3 are the command's standard streams.

job=/run/xtask
$job/bin/busybox --install -s $job/bin
export PATH=$job/bin
# initramfs.rs lists the settings.
for part in settings folders.sh terminal.sh; do
	# shellcheck source=/dev/null
	. $job/$part
done

stop() {
	echo "$1" >&4
	# xtask answers when it has all the output.
	while read -r line <&4 && [ "${line%finish}" = "$line" ]; do :; done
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

reveal "$image" || stop "failed cannot mount the folder of its kernel"
if [ -d "$image/lib/modules/$release" ]; then
	mkdir -p "/lib/modules/$release"
	mount -o bind "$image/lib/modules/$release" "/lib/modules/$release" ||
		stop "failed cannot mount the kernel's modules"
fi
if [ -d $job/index ]; then
	{ ln -s /run/modules "/lib/modules/$release/updates" && ln -sf $job/index/* "/lib/modules/$release"; } ||
		stop "failed cannot install the modules of --module"
fi
reveal "$directory" || stop "failed cannot mount the working directory"
if [ -n "$out" ]; then
	mkdir -p "$out"
	# Each write goes straight to the host, and so survives a crash.
	mount -t 9p -o trans=virtio,version=9p2000.L,cache=mmap,directio,msize=512000 out "$out" ||
		stop "failed cannot mount the folder of --out"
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
relays=$!
{ cat $job/stderr; printf %s "$end_mark"; } >/dev/vport0p3 &
relays="$relays $!"
[ -z "$terminal_streams" ] || open_terminal

# What the user does to xtask is meant for the command.
follow_requests() {
	while read -r request arguments; do
		# shellcheck disable=SC2086
		case $request in
		resize) stty $arguments <&5 ;;
		interrupt)
			read -r pid <$job/pid && read -r line <"/proc/$pid/stat" && set -- ${line##*) } &&
				# The job in the foreground of its terminal, if it has one.
				kill -INT "-$(($6 > 0 ? $6 : pid))"
			;;
		esac
	done <&4 2>/dev/null
}
follower=
if [ "$takes_requests" = yes ]; then
	{ exec 7<&-; follow_requests; } &
	follower=$!
fi

(
	echo 0 >/proc/self/oom_score_adj
	if [ -n "$follower" ]; then
		read -r pid _ </proc/self/stat
		echo "$pid" >$job/pid
		echo started >&4
	fi
	exec <$job/stdin >$job/stdout 2>$job/stderr 4>&-
	[ -z "$terminal_streams" ] || exec_on_terminal /bin/sh $job/command
	exec setsid /bin/sh $job/command
)
status=$?
exec 7<&-
[ -z "$follower" ] || kill -KILL "$follower"

# What the command left running would hold the pipes open for ever. Process 1
# and its helpers are in session 0, as are kernel threads.
for stat in /proc/[0-9]*/stat; do
	read -r line <"$stat" || continue
	# shellcheck disable=SC2086
	set -- ${line##*) }
	[ "$4" = 0 ] || kill -KILL "-$3"
done 2>/dev/null
# shellcheck disable=SC2086
wait $relays
stop "exit $status"
