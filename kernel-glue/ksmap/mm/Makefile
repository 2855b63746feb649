# SPDX-License-Identifier: GPL-2.0

KCOV_INSTRUMENT := n
KCSAN_SANITIZE := n

obj-y += boot.o caches.o cred.o entry.o fault.o gate.o groups.o key.o mapping.o no_new_privs.o
obj-y += rare.o record.o sync.o task.o
obj-$(CONFIG_SECCOMP) += seccomp.o
obj-$(CONFIG_SECCOMP_FILTER) += seccomp_rules.o
obj-$(CONFIG_USER_NS) += userns.o
obj-$(CONFIG_MODULES) += exports.o
obj-$(CONFIG_SYSFS) += sysfs.o
