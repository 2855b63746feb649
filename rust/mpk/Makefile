# SPDX-License-Identifier: MIT OR Apache-2.0
# Builds and installs the C library: make && make install [PREFIX=/usr] [DESTDIR=...]

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
CARGO ?= cargo
BUILD ?= $(abspath ../../target/mpk/cargo)

soname := libmpk.so.1
version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' ../../Cargo.toml)
lib := $(DESTDIR)$(LIBDIR)
include := $(DESTDIR)$(PREFIX)/include

all:
	CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1 $(CARGO) rustc --quiet --release --lib \
		--target-dir '$(BUILD)' -- -C link-arg=-Wl,-soname,$(soname)

# It does not run cargo, so that it can run as root.
install:
	install -Cm644 -D include/mpk.h '$(include)/mpk.h'
	install -Cm644 -D include/mpt/mpt.h '$(include)/mpt/mpt.h'
	install -Cm644 -D '$(BUILD)/release/libmpk.a' '$(lib)/libmpk.a'
	install -Cm755 '$(BUILD)/release/libmpk.so' '$(lib)/$(soname)'
	ln -sf $(soname) '$(lib)/libmpk.so'
	ln -sf $(soname) '$(lib)/libmpt.so'
	ln -sf libmpk.a '$(lib)/libmpt.a'
	install -d '$(lib)/pkgconfig'
	sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(version)|; /^#/d' \
		mpk.pc.in >'$(lib)/pkgconfig/mpk.pc'

.PHONY: all install
