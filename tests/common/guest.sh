#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# guest.sh COMMAND SECONDS: for an entry of a soak folder. Runs a script of the guest
# folder beside it, which is too slow for every run or needs a kernel of its own. It takes
# as long as it takes.
cd ../guest && exec sh -c "sh $1"
