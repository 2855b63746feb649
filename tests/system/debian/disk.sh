# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154 # The variables of debian.sh.
# Makes $work/disk: Debian with its own kernel, our packages, a server's programs and Linux's selftests.

system=systemd-sysv,udev,initramfs-tools,grub-pc-bin,grub2-common,sudo,procps,psmisc,iproute2,pkgconf
server_needs=xfsprogs,btrfs-progs,e2fsprogs,cryptsetup-bin,nfs-kernel-server,nftables,wireguard-tools
server_needs=$server_needs,bpftool,postgresql,iputils-ping,netcat-openbsd
selftests_need=libc6-i386,libcap2,libnuma1,liburing2,perl,ethtool,jq
samples="samples/protected-cache samples/rust-cache tests/mpk/programs/published.c"

# debian_system TARBALL MMDEBSTRAP_OPTION...: all that Debian's own kernel needs.
debian_system() {
	tarball=$1
	shift
	mmdebstrap --quiet --variant=minbase --aptopt='Acquire::Check-Valid-Until "false"' \
		--include="$system,$server_needs,$selftests_need,linux-image-$theirs-unsigned" \
		--customize-hook="upload $here/debian/grub /etc/default/grub" \
		--chrooted-customize-hook='echo "/dev/vda1 / ext4 defaults 0 1" >/etc/fstab' \
		--chrooted-customize-hook='echo debian >/etc/hostname && echo 127.0.0.1 localhost debian >/etc/hosts' \
		--chrooted-customize-hook='passwd --quiet --delete root' \
		--chrooted-customize-hook='systemctl --quiet disable postgresql nfs-server nfs-blkmap' \
		"$@" bookworm "$tarball" "$work/sources.list"
}

# The packages' files count, and not their dates, which are new each time.
# shellcheck disable=SC2086 # A list of names.
root_inputs() {
	cat debian/disk.sh debian/grub "$work/sources.list" && tar -c -C "$top" --mtime=@0 --sort=name $samples || return
	for package in "$work"/dist/*.deb; do
		{ dpkg-deb --ctrl-tarfile "$package" && dpkg-deb --fsys-tarfile "$package"; } | tar -xiO | sha256sum
	done
}

# bootstrap TARBALL: modules are built in the new system, with only the tools that the packages depend on.
# shellcheck disable=SC2016,SC2086 # For the shell of a hook; a list of names.
bootstrap() {
	mkdir "$work/samples" && (cd "$top" && cp -r $samples "$work/samples") || return
	for package in "$work"/dist/*.deb; do
		set -- "$@" --include="$package"
	done
	debian_system "$@" --include=acpi-call-dkms --hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount \
		--customize-hook="sync-in $work/samples /root" \
		--chrooted-customize-hook="make -C /lib/modules/$ours/build M=/root/protected-cache" \
		--chrooted-customize-hook="make -C /lib/modules/$ours/build M=/root/rust-cache" \
		--chrooted-customize-hook='cd /root && cc published.c -o published $(pkg-config --cflags --libs mpk)'
}

# What root's home gets anew in each run. The server's script finds ktap.sh as it does here.
fill_home() {
	server=$work/home/tests/system/debian/server
	clang=$(find /usr/bin -regex '.*/clang\(-[0-9]+\)?' | sort -V | tail -n 1)
	mkdir -p "$server" "$work/home/tests/common" &&
		cp ../common/ktap.sh "$work/home/tests/common" && cp debian/server/run.sh "$server" &&
		cc -O2 -o "$server/huge-pages" debian/server/huge-pages.c &&
		"$clang" -O2 -g --target=bpf -I/usr/include/x86_64-linux-gnu -c -o "$server/lengths.o" debian/server/lengths.bpf.c &&
		tar -xf "$logs/selftests.tar" -C "$work/home"
}

# shellcheck disable=SC2016 # For the inner shell.
make_disk() {
	truncate -s 8G "$work/disk" &&
		echo 'start=2048, bootable' | /usr/sbin/sfdisk --quiet "$work/disk" &&
		mkdir "$work/root" &&
		fakeroot sh -c 'tar -xpf "$1" --numeric-owner -C "$0/root" && cp -r "$0/home/." "$0/root/root" &&
			/usr/sbin/mkfs.ext4 -q -E offset=1048576 -d "$0/root" "$0/disk" 8000M' "$work" "$logs/root.tar"
}
