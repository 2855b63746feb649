#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# kunit.sh MODULE SECONDS: the suites take as long as they take.
exec sh ../guest/kunit.sh "$1"
