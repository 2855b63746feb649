# SPDX-License-Identifier: GPL-2.0

ironheap_kunit-y += $(addprefix core/,caches.o cpus.o fixture.o fragmented.o isolation.o \
	kmalloc.o memory.o violations.o)
ironheap_kunit-$(CONFIG_KFENCE) += core/kfence.o
ironheap_kunit-$(CONFIG_MEMCG) += core/memcg.o
ironheap_kunit-$(CONFIG_SLUB_DEBUG) += core/debugging.o
ironheap_kunit-$(CONFIG_SYSFS) += core/folders.o
