# SPDX-License-Identifier: GPL-2.0
#
# Each folder's Makefile is a part of this one, and names its objects from here. It adds
# them to ironheap_kunit, where they can use core/fixture.h, or to a module of its own.

obj-$(CONFIG_IRONHEAP_KUNIT_TEST) += ironheap_kunit.o

include $(src)/core/Makefile
include $(filter-out %/core/Makefile,$(sort $(wildcard $(src)/*/Makefile)))
