#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The series and the packages, used as someone without a checkout would.
. ../../common/ktap.sh
. ../../common/xtask.sh

top=$(cd ../../.. && pwd)
# The image of shipped. A boot argument would become a default of Kconfig's, and take another build.
profile=distro+rerand+services+operations
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit

series_applies() {
	xtask dist series --check "${IRONHEAP_KERNEL_SRC:-/usr/src/linux-source-6.12.tar.xz}"
}

packages_unpack() {
	xtask dist kernel mpk --profile $profile || return
	for package in dist/*.deb; do
		dpkg-deb --extract "$package" root || return
	done
	image=$(xtask build-kernel --profile $profile) && cmp "$image" root/boot/vmlinuz-*
}

# module_builds SAMPLE [MAKE_ARGUMENT...]
module_builds() {
	sample=$1
	shift
	cp -r "$top/samples/$sample" . &&
		env -i PATH=/usr/bin:/bin make -C root/usr/src/linux-headers-* M="$work/$sample" "$@"
}

# builds_as_dkms_asks MAKE_ARGUMENT...: they must not change the commands that Kbuild records.
builds_as_dkms_asks() {
	cat protected-cache/.*.cmd >commands && module_builds protected-cache "$@" &&
		cat protected-cache/.*.cmd | cmp - commands
}

packages_call_dkms() {
	dpkg-deb --info dist/linux-headers-*.deb postinst | grep -F /etc/kernel/header_postinst.d &&
		dpkg-deb --info dist/linux-headers-*.deb prerm | grep -F 'dkms unbuild' &&
		dpkg-deb --info dist/linux-image-*.deb postinst | grep -x "depmod $(ls root/lib/modules)"
}

modules_load() {
	xtask run --profile $profile --timeout 120 -- \
		sh -c 'insmod rust-cache/*.ko && insmod protected-cache/*.ko'
}

program_links_to_libmpk() {
	libraries=$work/root/usr/lib/x86_64-linux-gnu
	flags=$(PKG_CONFIG_SYSROOT_DIR=$work/root PKG_CONFIG_LIBDIR=$libraries/pkgconfig \
		pkg-config --cflags --libs mpk) || return
	# shellcheck disable=SC2086 # Several flags.
	cc -o published "$top/tests/mpk/programs/published.c" $flags &&
		LD_LIBRARY_PATH=$libraries ldd published | grep -F "$libraries/libmpk.so.1"
}

check series-applies series_applies
check packages-unpack packages_unpack
check c-module-builds module_builds protected-cache
check rust-module-builds module_builds rust-cache
check builds-as-debian-12s-dkms-asks builds_as_dkms_asks CC=clang LD=ld.lld
check builds-as-debian-13s-dkms-asks builds_as_dkms_asks LLVM=1
check packages-call-dkms packages_call_dkms
check modules-load modules_load
check program-links-to-libmpk program_links_to_libmpk
finish
