# SPDX-License-Identifier: GPL-2.0

ironheap_kunit-$(CONFIG_IRONHEAP_SPATIAL_KUNIT_TEST) += $(addprefix spatial/,canaries.o cells.o \
	guards.o order.o partitions.o)
