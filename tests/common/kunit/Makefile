# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_IRONHEAP_KUNIT_TEST) += ironheap_kunit.o
ironheap_kunit-y := caches.o cpus.o fixture.o fragmented.o isolation.o kmalloc.o memory.o
ironheap_kunit-y += violations.o
ironheap_kunit-$(CONFIG_KFENCE) += kfence.o
ironheap_kunit-$(CONFIG_MEMCG) += memcg.o
ironheap_kunit-$(CONFIG_SLUB_DEBUG) += debugging.o
ironheap_kunit-$(CONFIG_SYSFS) += folders.o
ironheap_kunit-$(CONFIG_IRONHEAP_KSMAP_KUNIT_TEST) += $(addprefix ksmap/,access.o caches.o cred.o entry.o)
ifdef CONFIG_MITIGATION_SRSO
ironheap_kunit-$(CONFIG_IRONHEAP_KSMAP_KUNIT_TEST) += ksmap/safe_ret.o
endif
ironheap_kunit-$(CONFIG_IRONHEAP_TEMPORAL_KUNIT_TEST) += $(addprefix temporal/,addresses.o bounds.o \
	exempt.o places.o protected.o reports.o reuse.o rotation.o scan.o)

ifdef CONFIG_MEMORY_FAILURE
ironheap_kunit-$(CONFIG_IRONHEAP_TEMPORAL_KUNIT_TEST) += temporal/poison.o
endif

obj-$(CONFIG_IRONHEAP_LISTS) += lists/
