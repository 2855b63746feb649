# SPDX-License-Identifier: GPL-2.0

ironheap_kunit-$(CONFIG_IRONHEAP_KSMAP_KUNIT_TEST) += $(addprefix ksmap/,access.o caches.o cred.o entry.o)
ironheap_kunit-$(CONFIG_IRONHEAP_KSMAP_KUNIT_TEST) += $(addprefix ksmap/,rare.o windows.o)
ifdef CONFIG_MITIGATION_SRSO
ironheap_kunit-$(CONFIG_IRONHEAP_KSMAP_KUNIT_TEST) += ksmap/safe_ret.o
endif
