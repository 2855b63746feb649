# SPDX-License-Identifier: GPL-2.0

KCOV_INSTRUMENT := n
KCSAN_SANITIZE := n

obj-y += boot.o call.o files.o got.o load.o memory.o mover.o pools.o unalias.o
