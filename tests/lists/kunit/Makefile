# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_IRONHEAP_LISTS_KUNIT_TEST) += ilist_kunit.o
ilist_kunit-y := $(addprefix lists/,changes.o contexts.o fixture.o violations.o walks.o)
