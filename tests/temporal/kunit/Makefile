# SPDX-License-Identifier: GPL-2.0

temporal-suites-y := addresses.o areas.o bounds.o exempt.o histories.o mappings.o places.o \
	protected.o races.o reports.o reuse.o rotation.o scan.o wiping.o
temporal-suites-$(CONFIG_KFENCE) += samples.o
temporal-suites-$(CONFIG_MEMORY_FAILURE) += poison.o

ironheap_kunit-$(CONFIG_IRONHEAP_TEMPORAL_KUNIT_TEST) += $(addprefix temporal/,$(temporal-suites-y))
