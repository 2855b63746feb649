#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# guest.sh COMMAND SECONDS: a script of ../guest that is too slow for every run, or
# needs a kernel of its own. It takes as long as it takes.
cd ../guest && exec sh -c "sh $1"
