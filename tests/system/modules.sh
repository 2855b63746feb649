#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Seven of Debian's dkms packages, built by `run --module`, loaded and used.
#
# They are Debian 13's, whose kernel is 6.12. Of Debian 12's, only acpi-call and lime-forensics compile
# against Debian's own headers of 6.12.
. ./steps.sh
. ../common/xtask.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sources=$work/usr/src
cd modules || exit

# With lists of its own, so that the machine's stay as they are.
apt_13() {
	apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		-o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o Acquire::Check-Valid-Until=false "$@"
}

unpack_packages() (
	cd "$work" && mkdir -p lists/partial &&
		debian_13_sources >sources.list &&
		apt_13 update &&
		apt_13 download acpi-call-dkms jool-dkms lime-forensics-dkms lttng-modules-dkms \
			v4l2loopback-dkms vpoll-dkms xtables-addons-dkms || exit
	for package in *.deb; do
		dpkg-deb -x "$package" . || exit
	done
)

# skip NAME REASON
skip() {
	check "$1 # SKIP $2" true
}

# leave_out_probe NAME REASON: one that does not compile against Debian's own headers either.
leave_out_probe() {
	sed -i "/lttng-probe-$1\.o/d" "$sources"/lttng-modules-*/src/probes/Kbuild
	sed -i "/\"lttng-probe-$1\"/,+3d" "$sources"/lttng-modules-*/dkms.conf
	skip "lttng-modules.probe-$1" "$2"
}

# LTTng forgets a case of kernels without IA32_EMULATION, and casts functions in a way that clang dislikes.
lttng_flags='-DOVERRIDE_TABLE_32_sigaction -Wno-cast-function-type-strict'

builds_and_boots() {
	xtask run --profile workbench --timeout 300 --out "$work/out" \
		--module "$sources"/acpi-call-* \
		--module "$sources"/jool-* \
		--module "$sources"/lttng-modules-* --make-var KCFLAGS="$lttng_flags" \
		--module "$sources"/v4l2loopback-* \
		--module "$sources"/vpoll-* \
		--module "$sources"/xtables-addons-* \
		-- sh use.sh "$work/out" acpi_call jool lttng v4l2loopback vpoll xtables unloadable
}

# The examples that KUnit runs at boot would leave pages for hidden objects, which nothing may read.
lime_dumps_memory() {
	xtask run --profile workbench --timeout 300 --out "$work/lime" --append kunit.enable=0 \
		--module "$sources"/lime-forensics-* --make-var KCFLAGS=-Wno-error=strict-prototypes \
		-- sh use.sh "$work/lime" lime &&
		grep -Ex 'EMiL [0-9]{10}' "$work/lime/lime"
}

# says NAME REGEX: what use.sh got from that module.
says() {
	grep -Eq "$2" "$work/out/$1" || ! sed 's/^/# /' "$work/out/$1"
}

# builds_for PROFILE
builds_for() {
	xtask run --profile "$1" --timeout 300 --out "$work/$1" \
		--module pair/provider --module-root pair -- cp /run/modules/provider.ko "$work/$1"
}

# hash_of PROFILE
hash_of() {
	grep -aoE 'ironheap-[0-9a-f]{12}' "$work/$1/provider.ko"
}

# Only the hash is shipped's. Linux itself would refuse that whole module, whose struct module is smaller.
workbench_refuses_another_hash() {
	LC_ALL=C sed "s/$(hash_of workbench)/$(hash_of shipped)/" "$work/workbench/provider.ko" >"$work/other.ko" &&
		xtask run --profile workbench --timeout 300 --console "$work/console" -- \
			sh -c "! insmod $work/other.ko && insmod $work/workbench/provider.ko" &&
		grep 'provider: version magic' "$work/console"
}

step unpacks-the-packages unpack_packages
leave_out_probe timer "Linux 6.12.y gave the tracepoint hrtimer_start another argument"
step builds-and-boots builds_and_boots
check all-load says unloadable '^none$'
check acpi-call says acpi_call '^0x80ad041'
check jool says jool '^Name: Jool$'
check lttng-modules says lttng 'name = sched_switch;'
check v4l2loopback says v4l2loopback '^looped$'
check vpoll says vpoll '^0 1$'
check xtables-addons says xtables '^/proc/net/nf_condition$'
check lime-forensics lime_dumps_memory

step version-magic.builds-for-shipped builds_for shipped
step version-magic.builds-for-workbench builds_for workbench
check version-magic.follows-the-layouts test "$(hash_of shipped)" != "$(hash_of workbench)"
check version-magic.another-is-refused workbench_refuses_another_hash
finish
