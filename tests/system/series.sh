#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The series applies to a plain tree and imports back unchanged. Plain make, and so GCC, builds
# that tree, and each part as soon as its option is offered.
. ./steps.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
console=$work/console

# path_of TOOL: the one that xtask would use.
path_of() {
	"$XTASK" doctor | awk -v tool="$1" '$2 == tool { print $NF }'
}

in_linux() {
	git -C "$work/linux" -c user.name=test -c user.email=test@localhost -c gc.auto=0 "$@"
}

applies() {
	"$XTASK" dist series --out "$work" && mkdir "$work/linux" &&
		tar -xf /usr/src/linux-source-6.12.tar.xz -C "$work/linux" --strip-components=1 &&
		in_linux init --quiet && in_linux add --force . && in_linux commit --quiet -m Linux &&
		in_linux tag base && in_linux am --quiet "$work"/series/*.patch && in_linux tag whole
}

imports_unchanged() {
	in_linux format-patch --quiet --cover-letter -o "$work/rebased" base &&
		changes=$("$XTASK" dist series --import "$work/rebased" --dry-run) || return
	echo "$changes"
	[ -z "$changes" ]
}

find_tools() {
	config=$("$XTASK" build-kernel --profile distro --dry-run) &&
		PATH=$(dirname "$(path_of bindgen)"):$(dirname "$(path_of rustc)"):$PATH
}

# configure COMMIT: checks it out, and turns on as much of distro as it offers.
configure() {
	in_linux checkout --quiet "$1" && cd "$work/linux" && cp "$config" .config || return
	scripts/config -e WERROR -e KUNIT -e IRONHEAP_KUNIT_TEST -e IRONHEAP_KSMAP_KUNIT_TEST \
		-e IRONHEAP_LISTS_KUNIT_TEST -e IRONHEAP_SPATIAL_KUNIT_TEST -e IRONHEAP_TEMPORAL_KUNIT_TEST
	make -s olddefconfig && grep -qx CONFIG_CC_IS_GCC=y .config
}

# Kconfig, rustfmt and `make clean` each fail if a file that is named comes in a later commit.
no_commit_names_a_later_file() (
	for commit in $(in_linux rev-list --reverse base..whole); do
		in_linux log -1 --format=%s "$commit"
		configure "$commit" && make -s clean || exit
		git ls-files 'mm/ironheap/*/lib.rs' rust/kernel/ironheap/mod.rs |
			xargs rustfmt --edition 2021 --check || exit
	done
)

each_option_compiles() (
	commits=$(in_linux rev-list --reverse --grep='^mm/ironheap: offer ' base..whole) &&
		[ -n "$commits" ] || exit
	for commit in $commits; do
		in_linux log -1 --format=%s "$commit"
		configure "$commit" && make -s -j"$(nproc)" mm/ || exit
	done
)

builds() (
	configure whole && make -s -j"$(nproc)" bzImage
)

# passes_kunit PREFIX: of the suites' names.
passes_kunit() {
	timeout 900 qemu-system-x86_64 -nodefaults -display none -no-reboot -accel tcg,thread=single \
		-cpu max -smp 4 -m 1G -serial "file:$console" -kernel "$work/linux/arch/x86/boot/bzImage" \
		-append "console=ttyS0 printk.time=0 panic=-1 ironheap.on_violation=warn
			kunit.enable=1 kunit.filter_glob=$1_* kunit_shutdown=poweroff" || return
	grep -aE '^(# Totals| *not ok)' "$console" | sed 's/^/# /'
	grep -aq "^ok [0-9]* $1_" "$console" && ! grep -aq '^ *not ok' "$console" &&
		grep -aq 'reboot: Power down' "$console"
}

step applies applies
check imports-unchanged imports_unchanged
step finds-tools find_tools
check no-commit-names-a-later-file no_commit_names_a_later_file
check each-option-compiles each_option_compiles
step builds builds
for prefix in ironheap ksmap spatial temporal ilist; do
	check "passes-$prefix-suites" passes_kunit $prefix
done
finish
