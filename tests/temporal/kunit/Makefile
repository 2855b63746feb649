# SPDX-License-Identifier: GPL-2.0

ironheap_kunit-$(CONFIG_IRONHEAP_TEMPORAL_KUNIT_TEST) += $(addprefix temporal/,addresses.o bounds.o \
	exempt.o places.o protected.o reports.o reuse.o rotation.o scan.o)
ifdef CONFIG_MEMORY_FAILURE
ironheap_kunit-$(CONFIG_IRONHEAP_TEMPORAL_KUNIT_TEST) += temporal/poison.o
endif
