# SPDX-License-Identifier: GPL-2.0

KCOV_INSTRUMENT := n
KCSAN_SANITIZE := n

obj-y += boot.o caches.o cred.o entry.o fault.o groups.o key.o mapping.o sync.o
obj-$(CONFIG_MODULES) += exports.o
obj-$(CONFIG_SYSFS) += sysfs.o
