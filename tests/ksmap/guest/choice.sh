#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# choice.sh GATE [REASON]: the layer has chosen that gate, or is off for that reason.
. ../../common/ktap.sh
. ./gate.sh

check_gate "$@"
finish
