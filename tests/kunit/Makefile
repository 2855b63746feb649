# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_IRONHEAP_KUNIT_TEST) += ironheap_kunit.o
ironheap_kunit-y := caches.o cpus.o fixture.o isolation.o kmalloc.o memory.o
ironheap_kunit-y += violations.o
ironheap_kunit-$(CONFIG_KFENCE) += kfence.o
ironheap_kunit-$(CONFIG_MEMCG) += memcg.o

obj-$(CONFIG_IRONHEAP_LISTS) += lists/
