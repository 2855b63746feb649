# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced by system.sh: data goes through the guest's two disks and between its two
# network cards. Packets, commands and descriptors are slab objects.

# e1000e is eth0. virtio-net is eth1, in a namespace of its own, so that what is
# sent from one to the other crosses the hub.
start_devices() {
	modprobe -a e1000e virtio_net nvme virtio_blk &&
		ip netns add far && ip link set eth1 netns far &&
		ip address add 192.0.2.1/24 dev eth0 && ip link set eth0 up &&
		ip -n far address add 192.0.2.2/24 dev eth1 && ip -n far link set eth1 up &&
		eventually test -b /dev/nvme0n1 && eventually test -b /dev/vda
}

# disk_keeps_data DEVICE: past the page cache, in requests of two sizes.
disk_keeps_data() {
	head -c 2M /dev/urandom >/dev/shm/data &&
		dd if=/dev/shm/data of="$1" bs=16K oflag=direct status=none &&
		[ "$(dd if="$1" bs=256K count=8 iflag=direct status=none | cksum)" = "$(cksum </dev/shm/data)" ]
}

packets_sent() {
	cat /sys/class/net/eth0/statistics/tx_packets
}

cards_carry_data() {
	eventually grep -qx up /sys/class/net/eth0/operstate &&
		"$TEST_PROGRAMS/datagrams" 192.0.2.1 /run/netns/far 192.0.2.2 &&
		[ "$(packets_sent)" -ge 100 ]
}
