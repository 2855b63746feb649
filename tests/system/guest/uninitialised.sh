#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The control of the scorecard's row: without zeroing, old bytes outlast every layer.
. ../../common/ktap.sh

is_harmed() {
	(cd ../../scorecard && sh run.sh uninitialised_read) | grep '^harm: '
}

check old-bytes-come-back is_harmed
finish
