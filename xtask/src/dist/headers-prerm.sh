#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The next build may have this release and another version magic, so DKMS must build its modules again.
set -e

if [ "$1" = upgrade ] && command -v dkms >/dev/null; then
	dkms status -k @RELEASE@ | sed -En 's/^([^,]+), .*: (built|installed).*/\1/p' | while read -r module; do
		dkms unbuild "$module" -k @RELEASE@
	done
fi
