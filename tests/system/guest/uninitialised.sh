#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# uninitialised.sh harm|"no harm": the scorecard's row without init_on_alloc, where only the
# temporal layer keeps old bytes from coming back.
. ../../common/ktap.sh

finds() {
	(cd ../../scorecard && sh run.sh uninitialised_read) | grep "^$1: "
}

check uninitialised-read finds "$1"
finish
