#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# A server's work, each kind with a result that is checked. It runs as root in a guest that is
# thrown away. With the name of a function, it runs only that.
cd "$(dirname "$0")" || exit
. ../../../common/ktap.sh

work=/var/tmp/server
data=$work/data

# Many small files and a large one, with their sums.
make_data() {
	mkdir -p "$data/small"
	head -c 8M /dev/urandom | split -b 4000 -a 3 - "$data/small/"
	head -c 32M /dev/urandom >"$data/large"
	(cd "$data" && sha1sum large small/*) >"$work/sums"
}

holds_data() {
	(cd "$1" && sha1sum --check --quiet "$work/sums")
}

# new_disk NAME: prints a loop device.
new_disk() {
	mkdir "$work/$1"
	truncate -s 512M "$work/$1.img"
	losetup --find --show "$work/$1.img"
}

# keeps_data SOURCE FOLDER: mounts it twice, so that what is read does not come from its cache.
keeps_data() {
	mount "$1" "$2"
	cp -a "$data" "$2/kept"
	cp -a "$2/kept" "$2/removed"
	sync -f "$2"
	rm -r "$2/removed"
	umount "$2"
	mount "$1" "$2"
	holds_data "$2/kept"
	[ ! -e "$2/removed" ]
	umount "$2"
}

ext4() {
	disk=$(new_disk ext4)
	mkfs.ext4 -q "$disk"
	keeps_data "$disk" "$work/ext4"
	e2fsck -fn "$disk"
}

xfs() {
	disk=$(new_disk xfs)
	mkfs.xfs -q "$disk"
	keeps_data "$disk" "$work/xfs"
	xfs_repair -n "$disk"
}

btrfs_with_snapshot() {
	disk=$(new_disk btrfs)
	mkfs.btrfs -q "$disk"
	keeps_data "$disk" "$work/btrfs"
	mount "$disk" "$work/btrfs"
	btrfs subvolume snapshot "$work/btrfs" "$work/btrfs/snapshot"
	shred -n 1 -s 1M "$work/btrfs/kept/large"
	holds_data "$work/btrfs/snapshot/kept"
	btrfs scrub start -B "$work/btrfs"
	umount "$work/btrfs"
	btrfs check "$disk"
}

dm_crypt() {
	disk=$(new_disk crypt)
	head -c 64 /dev/urandom >"$work/key"
	cryptsetup luksFormat -q --pbkdf pbkdf2 --pbkdf-force-iterations 1000 "$disk" "$work/key"
	cryptsetup open --key-file "$work/key" "$disk" crypt
	mkfs.ext4 -q -L in-the-clear /dev/mapper/crypt
	keeps_data /dev/mapper/crypt "$work/crypt"
	[ "$(head -c 32M /dev/mapper/crypt | grep -ac in-the-clear)" -gt 0 ]
	[ "$(head -c 48M "$disk" | grep -ac in-the-clear)" = 0 ]
	cryptsetup close crypt
}

# container NAME: with namespaces and a cgroup of its own, it changes its view of our root.
# shellcheck disable=SC2016 # For the container's shell.
container() {
	layer=$work/layers/$1
	mkdir "$layer" "$layer/upper" "$layer/work" "$layer/root"
	mount -t overlay -o "lowerdir=/,upperdir=$layer/upper,workdir=$layer/work" overlay "$layer/root"
	systemd-run --quiet --scope -p MemoryMax=32M \
		unshare --fork --pid --mount --net --ipc --uts --cgroup --root="$layer/root" --wd="$data" sh -ec '
			[ $$ = 1 ]
			sha1sum --check --quiet ../sums
			echo "$0" | tee -a small/a[a-h]? >/dev/null
			rm large' "$1"
	[ "$(tail -qc 2 "$layer/root$data"/small/a[a-h]? | grep -acx "$1")" = 208 ]
	[ ! -e "$layer/root$data/large" ]
	umount "$layer/root"
}

containers() {
	disk=$(new_disk layers)
	mkfs.xfs -q "$disk"
	mount "$disk" "$work/layers"
	running=
	for name in 1 2 3 4; do
		container $name &
		running="$running $!"
	done
	for pid in $running; do
		wait "$pid"
	done
	holds_data "$data"
	umount "$work/layers"
}

nfsd() {
	mkdir "$work/exported" "$work/nfs"
	systemctl start nfs-server
	exportfs -o rw,async,no_root_squash,no_subtree_check "127.0.0.1:$work/exported"
	keeps_data "127.0.0.1:$work/exported" "$work/nfs"
	holds_data "$work/exported/kept"
	systemctl stop nfs-server
}

# join NEAR FAR: two new network namespaces, at 10.0.0.1 and 10.0.0.2 of a veth pair.
join() {
	ip netns add "$1"
	ip netns add "$2"
	ip -n "$1" link add veth type veth peer veth netns "$2"
	bring_up "$1" veth 10.0.0.1
	bring_up "$2" veth 10.0.0.2
}

# bring_up NAMESPACE DEVICE ADDRESS
bring_up() {
	ip -n "$1" address add "$3/24" dev "$2"
	ip -n "$1" link set "$2" up
}

# answers NAMESPACE COUNT PING_ARGUMENT...: to all of that many pings.
answers() {
	namespace=$1 count=$2
	shift 2
	ip netns exec "$namespace" ping -qf -c "$count" -l 1 -i 0.01 -W 10 "$@" | grep " $count received"
}

# carries NEAR FAR ADDRESS PORT: a file over TCP, to port 5000 of FAR.
carries() {
	ip netns exec "$2" timeout 300 nc -dl 5000 >"$work/received" &
	eventually listens "$2"
	ip netns exec "$1" nc -N -w 60 "$3" "$4" <"$data/large"
	wait $!
	cmp "$data/large" "$work/received"
}

listens() {
	ss -N "$1" -Htl 'sport = 5000' | grep -q .
}

nftables() {
	join client firewall
	ip netns exec firewall nft -f - <<-EOF
		table ip guard {
			counter passed {}
			counter dropped {}
			set lengths { typeof ip length; elements = { $(seq -s , 500 2 1400) }; }
			chain translate { type nat hook prerouting priority dstnat; tcp dport 80 redirect to 5000; }
			chain input {
				type filter hook input priority filter; policy drop;
				icmp type echo-request ip length @lengths counter name dropped drop
				icmp type echo-request counter name passed accept
				ct status dnat accept
			}
		}
	EOF
	answers client 500 10.0.0.2
	ip netns exec client ping -q -c 100 -i 0.01 -W 1 -s 1000 10.0.0.2 | grep ' 0 received'
	ip netns exec firewall nft list counter guard passed | grep 'packets 500 '
	ip netns exec firewall nft list counter guard dropped | grep 'packets 100 '
	carries client firewall 10.0.0.2 80
}

# tunnel NAMESPACE HOST PEER: the numbers end their addresses.
tunnel() {
	ip -n "$1" link add wg type wireguard
	ip netns exec "$1" wg set wg listen-port 51820 private-key "$work/key$2" \
		peer "$(wg pubkey <"$work/key$3")" endpoint "10.0.0.$3:51820" allowed-ips "10.1.0.$3"
	bring_up "$1" wg "10.1.0.$2"
}

wireguard() {
	join home office
	umask 077
	wg genkey >"$work/key1"
	wg genkey >"$work/key2"
	tunnel home 1 2
	tunnel office 2 1
	carries home office 10.1.0.2 5000
	[ "$(ip netns exec office wg show wg transfer | cut -f 2)" -gt "$(wc -c <"$data/large")" ]
}

bpf() {
	join sender counter
	bpftool prog load lengths.o /sys/fs/bpf/count pinmaps /sys/fs/bpf/maps
	nsenter --net=/run/netns/counter ip link set veth xdpgeneric pinned /sys/fs/bpf/count
	for size in $(seq 1001 1020); do
		answers sender $((size - 1000)) -s "$size" 10.0.0.2
	done
	# The headers of Ethernet, IP and ICMP have 42 bytes.
	bpftool map dump pinned /sys/fs/bpf/maps/lengths |
		jq -e 'map(select(.key > 1042 and .value == .key - 1042)) | length == 20'
	rm -r /sys/fs/bpf/count /sys/fs/bpf/maps
}

as_postgres() {
	(cd / && runuser -u postgres -- "$@")
}

# The books must balance after a crash, and so after the log's replay.
postgresql() {
	version=$(ls /etc/postgresql)
	checksums="/usr/lib/postgresql/$version/bin/pg_checksums -D /var/lib/postgresql/$version/main"
	as_postgres sh -c "$checksums --enable"
	pg_ctlcluster "$version" main start
	as_postgres pgbench --quiet --initialize
	as_postgres pgbench --client 4 --transactions 250
	pg_ctlcluster "$version" main stop --mode immediate
	pg_ctlcluster "$version" main start
	as_postgres psql -Atc 'SELECT count(*), sum(delta) = ALL (
		SELECT sum(abalance) FROM pgbench_accounts UNION ALL
		SELECT sum(tbalance) FROM pgbench_tellers UNION ALL
		SELECT sum(bbalance) FROM pgbench_branches) FROM pgbench_history' | grep -Fx '1000|t'
	pg_ctlcluster "$version" main stop
	as_postgres sh -c "$checksums --check"
}

huge_pages() {
	./huge-pages
}

# strictly FUNCTION: in a new shell, as `set -e` has no effect under `check`.
strictly() {
	began=$(date +%s)
	if sh -ex run.sh "$1" >"$work/log" 2>&1; then
		echo "# $(($(date +%s) - began)) s"
	else
		tail -n 30 "$work/log" | sed 's/^/# /'
		return 1
	fi
}

if [ $# = 1 ]; then
	"$1"
	exit
fi

make_data
for kind in ext4 xfs btrfs_with_snapshot dm_crypt containers nfsd nftables wireguard bpf postgresql huge_pages; do
	check "$(echo $kind | tr _ -)" strictly $kind
done
finish
