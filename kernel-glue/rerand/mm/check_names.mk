# SPDX-License-Identifier: GPL-2.0
# Fails the build if the configuration names a module that it does not make, as
# nothing else would show that its code runs at its load address.

include include/config/auto.conf

modules := $(subst -,_,$(basename $(notdir $(shell cat modules.order))))
unknown = $(strip $(foreach name,$($1),$(if $(filter $(subst -,_,$(name)),$(modules)),,$(name))))
check = $(if $(call unknown,$1),$(error $1 names what is no module of this kernel: \
	$(call unknown,$1). Each is misspelt, built in or not enabled. \
	A module from outside the tree names itself, in $2))

.PHONY: names
names:
	$(call check,CONFIG_IRONHEAP_RERAND_MOVE,ironheap-move)
	$(call check,CONFIG_IRONHEAP_RERAND_PLACE,ironheap-place)
	@:
