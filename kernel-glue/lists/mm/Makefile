# SPDX-License-Identifier: GPL-2.0

obj-y += shims.o
obj-$(CONFIG_MODULES) += exports.o
obj-$(CONFIG_DEBUG_FS) += debugfs.o
