#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The program works without a checkout, however it was installed. Cargo gets the last commit.
. ../common/ktap.sh

top=$(cd ../.. && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

installs_from_git() {
	cargo install --quiet --locked --root "$work/cargo" --target-dir "$top/target" \
		--git "file://$top" --rev "$(git rev-parse HEAD)" xtask
}

packs() {
	"$XTASK" dist tool bundle --out "$work/dist" &&
		dpkg-deb --extract "$work"/dist/ironheap_*.deb "$work/deb" &&
		tar -xf "$work"/dist/ironheap-bench-*.tar.gz -C "$work"
}

# alone PROGRAM ARGUMENT...: in an empty folder, and with no word of the checkout.
alone() (
	unset CARGO_MANIFEST_DIR
	cd "$(mktemp -d -p "$work")" && "$@"
)

measures() {
	"$1" qemu-bench --profiles stock --suites slab --runs 1 --clock instructions &&
		grep kmalloc_pair bench-results/results.json
}

uses_its_own_files() {
	"$1" bench --suites nothing 2>&1 | grep syscalls && "$1" clean --dry-run | grep projects/
}

check installs-from-git installs_from_git
check packs packs
check from-git-it-measures alone measures "$work/cargo/bin/ironheap"
check from-the-package-it-measures alone measures "$work/deb/usr/bin/ironheap"
check the-bundle-uses-its-own-files alone uses_its_own_files "$work"/ironheap-bench-*/ironheap
finish
