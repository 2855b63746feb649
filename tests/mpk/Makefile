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

all: cases examples runtimes bench
cases: $(out)/cases $(out)/guards
examples: $(addprefix $(out)/,cases published-shared published-static jit no-keys.so tls \
	keys/warm-key.der memcached-mpk.so memcached-load luajit-mpk.so nginx-mpk.so \
	stray-read.so stray-write.so log-tables.so find-copies.so)
runtimes: $(addprefix $(out)/,stepped-direct stepped-indirect stepped-dlopen goroutines addon.node)
bench: $(addprefix $(out)/,bench guard keep-awake.so jit-meter.so)

suite: $(out)/bench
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

domains := $(addprefix $(examples)/openssl/,domain.h domain.c key.c) $(library)
openssl := $$(pkg-config --cflags --libs openssl)

$(out)/tls: $(examples)/openssl/tls.c $(domains)
	$(link) $(shared) $(openssl)

$(out)/nginx-mpk.so: $(examples)/openssl/nginx.c $(domains)
	$(link) -shared -fPIC -Wl,-Bsymbolic-functions $(shared) $(openssl)

$(out)/keys/warm-key.der: $(examples)/openssl/make-keys.sh
	mkdir -p $(@D)
	sh $< $(@D)

$(out)/%-mpk.so: $(examples)/%/preload.c $(library)
	$(link) -shared -fPIC $(shared)

$(out)/memcached-load: $(examples)/memcached/load.c $(library)
	$(link)

stepped := programs/stepped.c programs/reach.h $(library)
by_name := -I$(out)/include -Wl,-rpath,'$(prefix)/lib'

$(out)/stepped-direct: $(stepped)
	$(link) -Wl,--no-as-needed $(shared)

# A library with nothing in it but its need of libmpk.
$(out)/libbetween.so: $(library)
	$(link) -shared -x c /dev/null -Wl,--no-as-needed $(shared)

$(out)/stepped-indirect: $(stepped) $(out)/libbetween.so
	$(link) $(by_name) -L$(out) -Wl,-rpath,'$(prefix)',-z,now,--no-as-needed -lbetween

$(out)/stepped-dlopen: $(stepped)
	$(link) $(by_name) -Wl,-z,lazy

$(out)/goroutines: programs/go/goroutines.go programs/reach.h $(library)
	CGO_ENABLED=1 CGO_CFLAGS='-O2 -I$(prefix)/include' \
		CGO_LDFLAGS='-L$(prefix)/lib -Wl,-rpath,$(prefix)/lib' go build -o $@ $<

$(out)/addon.node: programs/node/addon.c programs/reach.h $(library)
	$(link) -shared -fPIC $(shared)

$(out)/%.so: programs/%.c $(library)
	$(link) -shared -fPIC

$(out)/bench: $(wildcard $(top)/tests/bench/mpk/*.[ch] $(top)/tests/bench/common/*.h) $(library)
	$(link) $(shared)

$(out)/jit-meter.so: $(top)/tests/bench/mpk/jit-meter.c
	$(link) -shared -fPIC

$(out)/guard: $(top)/tests/bench/mpk/guard.rs $(library)
	$(rustc) -O -C link-arg=-Wl,-rpath,'$(prefix)/lib'

.PHONY: all cases examples runtimes bench suite FORCE
