# SPDX-License-Identifier: GPL-2.0
# Make reads this in place of Makefile, and so `make M=` gets the tools that built the kernel.

RUSTC ?= @RUSTC@

# DKMS asks for LLVM's tools without a version, which are missing or are not the kernel's.
ifeq ($(filter-out 1,$(LLVM)),)
override LLVM := @LLVM@
endif
MAKEOVERRIDES := $(filter-out CC=clang LD=ld.lld,$(MAKEOVERRIDES))

$(sort _all $(MAKECMDGOALS)): _kbuild
	@:

_kbuild:
	@$(MAKE) --no-print-directory -f Makefile LLVM='$(LLVM)' RUSTC='$(RUSTC)' $(MAKECMDGOALS)

.DEFAULT_GOAL := _all
.PHONY: _all _kbuild $(MAKECMDGOALS)
