#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The packages of `distro`, built from Debian's configuration, on a Debian system.
. ./steps.sh

here=$(pwd)
top=$(cd ../.. && pwd)
work=$(mktemp -d)
logs=$top/target/debian
trap 'xargs -r kill <"$work/guests" 2>/dev/null; rm -rf "$work"' EXIT
chmod a+rx "$work"
mkdir -p "$logs" "$work/home"
: >"$work/guests"
. debian/kept.sh
. debian/selftests.sh
. debian/disk.sh
. debian/console.sh

from_debians_config() {
	"$XTASK" "$@" --profile distro --base-config "$work/config" --allow-off MODVERSIONS
}

packs() {
	xzcat /usr/src/linux-config-6.12/config.amd64_none_amd64.xz | awk -f debian/trim.awk >"$work/config"
	from_debians_config dist kernel mpk bundle --out "$work/dist" &&
		config=$(from_debians_config build-kernel --dry-run) || return
	ours=$(cat "${config%/*}/include/config/kernel.release")
	theirs=${ours%%-*}+deb12-amd64
}

keeps_debians_options() {
	for option in DEBUG_INFO_BTF X86_KERNEL_IBT PARAVIRT FUNCTION_TRACER MODULE_SIG; do
		grep -x "CONFIG_$option=y" "$config" || return
	done
}

installs() {
	debian_sources >"$work/sources.list" &&
		kept selftests.tar selftests_inputs build_selftests && kept root.tar root_inputs bootstrap &&
		tar -xf "$work"/dist/ironheap-bench-*.tar.gz -C "$work/home" && fill_home && make_disk
}

install_grub() {
	boot_theirs setup && log_in &&
		as_root "grub-install /dev/vda && update-grub" &&
		as_root "grub-set-default 'Debian GNU/Linux, with Linux $ours'" && power_off
}

boots_to_a_login() {
	boot ours -snapshot && await 120 "Loading Linux $ours" && log_in &&
		as_root "[ \$(uname -r) = $ours ] && systemctl is-system-running --wait"
}

has_its_layers() {
	as_root 'cd /sys/kernel/ironheap && grep -x cred ksmap && grep -x on spatial && grep -x unmap temporal && cd'
}

the_bundle_measures() {
	as_root "ironheap-bench-*/ironheap bench --runs 1 --scale 1 && grep fork_exec bench-results/$ours/results.json" 1800
}

dkms_module_loads() {
	as_root "dkms status -k $ours acpi-call | grep ': installed' && modprobe acpi_call && [ -e /proc/acpi/call ]"
}

# The status of these two says nothing of their verdicts, which are in $output.
run_server() {
	as_root 'sh tests/system/debian/server/run.sh' 3600
}

# run_selftests FILE: for the verdicts.
run_selftests() {
	as_root 'selftests/run_kselftest.sh --override-timeout 7200; true' 10800 &&
		awk -f debian/verdicts.awk "$output" >"$1"
}

# Makes each case of the guest's one of ours.
check_server() {
	check server-runs run_server
	tr -d '\r' <"$output" | sed -n '/^KTAP version/,/^1\.\./p' >"$work/server"
	while read -r line; do
		case $line in
		'ok '*) check "server-${line##* }" true ;;
		'not ok '*) check "server-${line##* }" false ;;
		'# '*) echo "$line" ;;
		esac
	done <"$work/server"
}

baseline_inputs() {
	cat debian/*.sh debian/verdicts.awk debian/server/* "$logs/selftests.tar.sum" &&
		qemu-system-x86_64 --version && cat "$work/root/boot/vmlinuz-$theirs" &&
		awk -v RS= '!/\nMaintainer: [^\n]*Ironheap/' "$work/root/var/lib/dpkg/status"
}

# It serves first too, so that the selftests start from the same state.
run_baseline() {
	boot_theirs theirs -snapshot && log_in && run_server && run_selftests "$1"
}

selftests_do_no_worse() {
	kept theirs.verdicts baseline_inputs run_baseline &
	baseline=$!
	run_selftests "$logs/ours.verdicts" && wait $baseline &&
		awk -f debian/no-worse.awk "$logs/theirs.verdicts" "$logs/ours.verdicts"
}

reports_nothing() {
	! grep -aE '\] (ironheap: |(watchdog: )?BUG: |WARNING: |Oops|Kernel panic)' "$console"
}

step packs packs
check keeps-debians-options keeps_debians_options
step installs-and-builds-modules installs
step grub-installs install_grub
step boots-to-a-login boots_to_a_login
check has-its-layers has_its_layers
check has-btf as_root '[ -s /sys/kernel/btf/vmlinux ]'
check signed-modules-load as_root 'modprobe -a nfsd cifs overlay && ! grep E /sys/module/*/taint'
check c-module-loads as_root 'insmod protected-cache/*.ko'
check rust-module-loads as_root 'insmod rust-cache/*.ko'
check dkms-module-loads dkms_module_loads
check libmpk-works as_root './published | grep -x published'
check the-bundle-measures the_bundle_measures
check_server
check selftests-do-no-worse selftests_do_no_worse
check reports-nothing reports_nothing
finish
