# SPDX-License-Identifier: GPL-2.0
# Make reads this in place of Makefile, and so `make M=` gets the tools that built the kernel.

LLVM ?= @LLVM@
RUSTC ?= @RUSTC@

$(sort _all $(MAKECMDGOALS)): _kbuild
	@:

_kbuild:
	@$(MAKE) --no-print-directory -f Makefile LLVM='$(LLVM)' RUSTC='$(RUSTC)' $(MAKECMDGOALS)

.DEFAULT_GOAL := _all
.PHONY: _all _kbuild $(MAKECMDGOALS)
