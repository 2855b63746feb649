# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced after controls.sh: the devices, and a load for each that checks its data.

disk=/tmp/nvme
# shellcheck disable=SC2034 # For the scripts that source this.
movers="dummy e1000 e1000e virtio_net nvme nvme_core ext4 jbd2 fuse xhci_hcd xhci_pci usb_storage"

# add_card DRIVER NUMBER: in a namespace of its own, so that its packets cross the hub.
add_card() {
	modprobe "$1" && ip netns add "$1" && ip link set eth0 netns "$1" &&
		ip -n "$1" address add "192.0.2.$2/24" dev eth0 && ip -n "$1" link set eth0 up &&
		eventually ip netns exec "$1" grep -qx up /sys/class/net/eth0/operstate
}

start_devices() {
	add_card e1000 1 && add_card e1000e 2 && add_card virtio_net 3 &&
		modprobe dummy numdummies=1 && modprobe -a nvme crc32c_generic ext4 fuse xhci_pci usb_storage &&
		ip address add 198.51.100.1/24 dev dummy0 && ip link set dummy0 up &&
		eventually test -b /dev/nvme0n1 && eventually test -b /dev/sda &&
		mkdir -p $disk /tmp/fuse && head -c 1M /dev/urandom >/dev/shm/data
}

# talk NEAR NUMBER FAR NUMBER. `ip netns exec` would copy the mounts, and keep the disk in use.
talk() {
	nsenter --net="/run/netns/$1" "$TEST_PROGRAMS/datagrams" "192.0.2.$2" "/run/netns/$3" "192.0.2.$4"
}

cards_carry_data() {
	talk e1000 1 e1000e 2 && talk e1000e 2 virtio_net 3
}

# The driver drops what it is given, and counts it.
dummy_counts_packets() {
	sent=$(cat /sys/class/net/dummy0/statistics/tx_packets)
	perl -MSocket -e 'socket(S, PF_INET, SOCK_DGRAM, 0);
		send(S, "x", 0, sockaddr_in(9, inet_aton("198.51.100.2"))) or die $! for 1 .. 500' &&
		[ "$(cat /sys/class/net/dummy0/statistics/tx_packets)" -ge $((sent + 500)) ]
}

files_survive_a_remount() {
	mkfs.ext4 -qF /dev/nvme0n1 && mount /dev/nvme0n1 $disk && make_files $disk/many 300 &&
		cp /dev/shm/data $disk/one && cp $disk/one $disk/two && rm -r $disk/one $disk/many &&
		umount $disk && mount /dev/nvme0n1 $disk && cmp /dev/shm/data $disk/two &&
		umount $disk && fsck.ext4 -fn /dev/nvme0n1
}

usb_disk_keeps_data() {
	dd if=/dev/shm/data of=/dev/sda bs=16K oflag=direct status=none &&
		dd if=/dev/sda bs=64K count=16 iflag=direct status=none | cmp - /dev/shm/data
}

# The server sleeps in read() through many moves, and must then still answer.
blocked_reader_wakes() {
	"$TEST_PROGRAMS/fuse_server" /tmp/fuse 4321 &
	server=$!
	eventually grep -q ' /tmp/fuse ' /proc/mounts && eventually module_is fuse pinned -ge 1 &&
		keeps_moving fuse fuse && [ "$(stat -f -c %b /tmp/fuse)" = 4321 ]
	answered=$?
	umount /tmp/fuse || kill $server
	wait $server && [ $answered = 0 ] && eventually module_is fuse pinned -eq 0
}
