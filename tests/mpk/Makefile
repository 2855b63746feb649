# SPDX-License-Identifier: GPL-2.0
# Installs libmpk in target/mpk, and builds its tests, examples and benchmark
# against that copy as a user would.

top := ../..
out := $(top)/target/mpk
prefix := $(abspath $(out))
examples := $(top)/rust/mpk/examples
library := $(out)/lib/libmpk.so.1

CARGO ?= cargo
CFLAGS := -O2 -g -Wall -Wextra -Wno-unused-parameter -Werror -D_GNU_SOURCE -pthread
mpk = $$(PKG_CONFIG_PATH='$(prefix)/lib/pkgconfig' pkg-config $1 mpk)
shared := $(call mpk,--cflags --libs) -Wl,-rpath,'$(prefix)/lib'
link = $(CC) $(CFLAGS) -o $@ $(filter %.c,$^)

all: cases examples bench
cases: $(out)/cases $(out)/published-shared $(out)/published-static
examples: $(addprefix $(out)/,jit tls memcached-mpk.so memcached-load stray-read.so no-keys.so)
bench: $(out)/bench

$(library): FORCE
	$(MAKE) -C $(top)/rust/mpk all
	$(MAKE) -C $(top)/rust/mpk install PREFIX='$(prefix)' DESTDIR=

$(out)/cases: $(wildcard *.c) harness.h $(library)
	$(link) $(shared)

$(out)/published-shared: programs/published.c $(library)
	$(link) -I$(out)/include -L$(out)/lib -lmpt -Wl,-rpath,'$(prefix)/lib'

$(out)/published-static: programs/published.c $(library)
	$(link) -static -Wl,--gc-sections $(call mpk,--static --cflags --libs)

$(out)/jit: $(examples)/jit.rs $(library)
	rustc --edition 2021 -o $@ $< -L $(out)/cargo/release/deps \
		--extern mpk=$(out)/cargo/release/libmpk.rlib

$(out)/tls: $(wildcard $(examples)/openssl/*) $(library)
	$(link) $(shared) $$(pkg-config --cflags --libs openssl)

$(out)/memcached-mpk.so: $(examples)/memcached/preload.c $(library)
	$(link) -shared -fPIC $(shared)

$(out)/memcached-load: $(examples)/memcached/load.c $(library)
	$(link)

$(out)/%.so: programs/%.c $(library)
	$(link) -shared -fPIC

$(out)/bench: $(wildcard $(top)/tests/bench/mpk/*.[ch]) $(top)/tests/bench/common/clock.h $(library)
	$(link) $(shared)

.PHONY: all cases examples bench FORCE
