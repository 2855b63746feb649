# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154 # The variables of debian.sh.
# Makes $work/disk: Debian with its own kernel, our packages and Linux's selftests.

system=systemd-sysv,udev,initramfs-tools,grub-pc-bin,grub2-common,sudo,procps,psmisc,iproute2,pkgconf
selftests_need=libc6-i386,libcap2,libnuma1,liburing2,perl
# QEMU 7.2 reads the stack of a far return in user mode as supervisor, so under SMAP any kernel oopses.
far_returns='test_syscall_vdso_32|sysret_ss_attrs_64'

build_selftests() {
	mkdir "$work/linux" &&
		tar -xf /usr/src/linux-source-6.12.tar.xz -C "$work/linux" --strip-components=1 &&
		make -s -C "$work/linux" O="$work/built" headers &&
		make -s -j"$(nproc)" -C "$work/linux/tools/testing/selftests" O="$work/built" \
			TARGETS="mm ipc x86" FORCE_TARGETS=1 INSTALL_PATH="$work/root-home/selftests" install &&
		sed -Ei "/^x86:($far_returns)$/d" "$work/root-home/selftests/kselftest-list.txt"
}

# The samples are built in the new system, whose only compilers are those that the headers package asks for.
# shellcheck disable=SC2016 # For the shell of a hook.
bootstrap() {
	cp -r "$top/samples/protected-cache" "$top/samples/rust-cache" \
		"$top/tests/mpk/programs/published.c" "$work/root-home" &&
		tar -xf "$work"/dist/ironheap-bench-*.tar.gz -C "$work/root-home" || return
	for package in "$work"/dist/*.deb; do
		set -- "$@" --include="$package"
	done
	mmdebstrap --quiet --variant=minbase --hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount \
		--include="$system,$selftests_need,linux-image-$theirs-unsigned" "$@" \
		--aptopt='Acquire::Check-Valid-Until "false"' \
		--customize-hook="sync-in $work/root-home /root" \
		--customize-hook="upload $here/debian/grub /etc/default/grub" \
		--chrooted-customize-hook='echo "/dev/vda1 / ext4 defaults 0 1" >/etc/fstab && echo debian >/etc/hostname' \
		--chrooted-customize-hook='passwd --quiet --delete root' \
		--chrooted-customize-hook="make -C /lib/modules/$ours/build M=/root/protected-cache" \
		--chrooted-customize-hook="make -C /lib/modules/$ours/build M=/root/rust-cache" \
		--chrooted-customize-hook='cd /root && cc published.c -o published $(pkg-config --cflags --libs mpk)' \
		bookworm "$work/root.tar" "$work/sources.list"
}

# shellcheck disable=SC2016 # For the inner shell.
make_disk() {
	truncate -s 8G "$work/disk" &&
		echo 'start=2048, bootable' | /usr/sbin/sfdisk --quiet "$work/disk" &&
		mkdir "$work/root" &&
		fakeroot sh -c 'tar -xpf "$0/root.tar" -C "$0/root" &&
			/usr/sbin/mkfs.ext4 -q -E offset=1048576 -d "$0/root" "$0/disk" 8000M' "$work"
}
