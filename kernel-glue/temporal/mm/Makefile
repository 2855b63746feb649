# SPDX-License-Identifier: GPL-2.0

KCOV_INSTRUMENT := n
KCSAN_SANITIZE := n

obj-y += boot.o exports.o fault.o files.o keys.o scan.o worker.o
