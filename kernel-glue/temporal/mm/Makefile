# SPDX-License-Identifier: GPL-2.0

KCOV_INSTRUMENT := n
KCSAN_SANITIZE := n

obj-y += areas.o boot.o crew.o exports.o fault.o files.o hotplug.o keys.o mappings.o
obj-y += outsiders.o pages.o pressure.o sift.o threads.o tracking.o
obj-$(CONFIG_KFENCE) += samples.o
obj-$(CONFIG_MEMCG) += debts.o
