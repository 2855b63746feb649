# SPDX-License-Identifier: GPL-2.0
# Installs libmpk in target/mpk, and builds its tests, examples and benchmark
# against that copy as a user would.

top := ../..
out := $(top)/target/mpk
prefix := $(abspath $(out))
examples := $(top)/rust/mpk/examples
library := $(out)/lib/libmpk.so.1

CFLAGS := -O2 -g -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Werror \
	-D_GNU_SOURCE -pthread
mpk = $$(PKG_CONFIG_PATH='$(prefix)/lib/pkgconfig' pkg-config $1 mpk)
shared := $(call mpk,--cflags --libs) -Wl,-rpath,'$(prefix)/lib'
link = $(CC) $(CFLAGS) -o $@ $(filter %.c,$^)
rustc = rustc --edition 2021 -C strip=debuginfo -o $@ $< -L $(out)/cargo/release/deps \
	--extern mpk=$(out)/cargo/release/libmpk.rlib

all: cases examples bench
cases: $(out)/cases $(out)/guards
examples: $(addprefix $(out)/,cases published-shared published-static jit no-keys.so tls \
	keys/warm-key.der memcached-mpk.so memcached-load stray-read.so)
bench: $(out)/bench

suite: bench
	cp $(out)/bench $(library) "$${BENCH_PROGRAMS:?}"

$(library): FORCE
	$(MAKE) -C $(top)/rust/mpk all
	$(MAKE) -C $(top)/rust/mpk install PREFIX='$(prefix)' DESTDIR=

$(out)/cases: $(wildcard *.[ch]) $(library)
	$(link) $(shared)

$(out)/published-shared: programs/published.c $(library)
	$(link) -I$(out)/include -L$(out)/lib -lmpt -Wl,-rpath,'$(prefix)/lib'

$(out)/published-static: programs/published.c $(library)
	$(link) -static -Wl,--gc-sections $(call mpk,--static --cflags --libs)

$(out)/jit: $(examples)/jit.rs $(library)
	$(rustc)

$(out)/guards: $(top)/rust/mpk/tests/guards.rs $(library)
	$(rustc) --test

$(out)/tls: $(wildcard $(examples)/openssl/*) $(library)
	$(link) $(shared) $$(pkg-config --cflags --libs openssl)

$(out)/keys/warm-key.der: $(examples)/openssl/make-keys.sh
	mkdir -p $(@D)
	sh $< $(@D)

$(out)/memcached-mpk.so: $(examples)/memcached/preload.c $(library)
	$(link) -shared -fPIC $(shared)

$(out)/memcached-load: $(examples)/memcached/load.c $(library)
	$(link)

$(out)/%.so: programs/%.c $(library)
	$(link) -shared -fPIC

$(out)/bench: $(wildcard $(top)/tests/bench/mpk/*.[ch]) $(top)/tests/bench/common/clock.h $(library)
	$(link) $(shared)

.PHONY: all cases examples bench suite FORCE
