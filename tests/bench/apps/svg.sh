# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2034,SC2154 # Shares variables with workload.sh.
# An operation is one run of rsvg-convert.

operations=3

prepare() {
	copy_programs rsvg-convert /bin/sh
	cp "$bench/apps/drawing.svg" "$root/tmp/"
}

load() {
	rm -f "$root"/tmp/*.png
	# shellcheck disable=SC2016,SC2046 # The inner shell expands; one number a word.
	metered sh -ec 'for n; do rsvg-convert -o /tmp/$n.png /tmp/drawing.svg; done' sh $(seq "$1")
	expect_copies "$1" "$root"/tmp/*.png
	[ "$(head -c 4 "$root/tmp/1.png" | tail -c 3)" = PNG ] || fail "the result is no PNG"
	# An empty canvas compresses to far less.
	[ "$(wc -c <"$root/tmp/1.png")" -gt 4096 ] || fail "the picture is blank"
}
