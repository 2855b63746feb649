#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Has DKMS build its modules for this kernel, as Debian's own headers do.
set -e

hooks=/etc/kernel/header_postinst.d
if [ "$1" = configure ] && [ -d $hooks ]; then
	DEB_MAINT_PARAMS="$*" run-parts --report --exit-on-error --arg=@RELEASE@ $hooks
fi
