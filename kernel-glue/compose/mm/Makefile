# SPDX-License-Identifier: GPL-2.0

# As for SLUB: what the allocator does is no function of a system call's input,
# and the sanitizers themselves allocate.
KCOV_INSTRUMENT := n
KCSAN_SANITIZE := n

# init_on_free wipes red zones. The rest stays checked, as rustc does not link
# a crate without KASAN to a kernel crate with it.
KASAN_SANITIZE_free.o := n

# KFENCE and the reports count on tail calls, which FRAME_POINTER turns off.
ccflags-y += -foptimize-sibling-calls

obj-y += alloc.o cache.o extension.o free.o hotplug.o pages.o query.o
obj-y += owned_caches.o owners.o report.o slab_debug.o spare_blocks.o sync.o
obj-$(CONFIG_MODULES) += exports.o
obj-$(CONFIG_KASAN) += kasan.o
obj-$(CONFIG_KFENCE) += kfence.o
obj-$(CONFIG_SYSFS) += cache_files.o cache_folders.o sysfs.o
obj-$(CONFIG_IRONHEAP_KUNIT_TEST) += tests/
obj-$(CONFIG_IRONHEAP_KSMAP) += domain/
obj-$(CONFIG_IRONHEAP_TEMPORAL) += windows/
obj-$(CONFIG_IRONHEAP_LISTS) += lists/
obj-$(CONFIG_IRONHEAP_RERAND) += moving/
obj-$(CONFIG_IRONHEAP_MPK) += mpk/

# One object for each crate, as cargo would build them. Each of these uses
# base alone, and linux uses them all.
logic-y := slab
logic-$(CONFIG_IRONHEAP_KSMAP) += ksmap
logic-$(CONFIG_IRONHEAP_TEMPORAL) += temporal
logic-$(CONFIG_IRONHEAP_LISTS) += ilist
logic-$(CONFIG_IRONHEAP_RERAND) += rerand
crates := base $(logic-y) linux
obj-y += $(crates:%=ironheap_%.o)
targets += glue_generated.rs
clean-files += $(crates:%=libironheap_%.rmeta)

provides = --emit=metadata=$(obj)/libironheap_$1.rmeta
uses = --extern ironheap_$1=$(obj)/libironheap_$1.rmeta

RUSTFLAGS_ironheap_base.o := $(call provides,base)
RUSTFLAGS_ironheap_slab.o := $(call provides,slab) $(call uses,base)
RUSTFLAGS_ironheap_ksmap.o := $(call provides,ksmap) $(call uses,base)
RUSTFLAGS_ironheap_temporal.o := $(call provides,temporal) $(call uses,base)
RUSTFLAGS_ironheap_ilist.o := $(call provides,ilist) $(call uses,base)
RUSTFLAGS_ironheap_rerand.o := $(call provides,rerand) $(call uses,base)
RUSTFLAGS_ironheap_linux.o := $(foreach crate,base $(logic-y),$(call uses,$(crate)))

$(logic-y:%=$(obj)/ironheap_%.o): $(obj)/ironheap_base.o
$(obj)/ironheap_linux.o: $(logic-y:%=$(obj)/ironheap_%.o) $(obj)/glue_generated.rs
$(obj)/ironheap_linux.o: export IRONHEAP_GLUE := $(abspath $(obj)/glue_generated.rs)

$(crates:%=$(obj)/ironheap_%.o): $(obj)/ironheap_%.o: $(src)/%/lib.rs FORCE
	+$(call if_changed_rule,rustc_o_rs)

quiet_cmd_bindgen_glue = BINDGEN $@
      cmd_bindgen_glue = \
	$(BINDGEN) $< -o $@ --rust-target 1.68 --use-core --no-layout-tests \
		--no-doc-comments --no-prepend-enum-name --no-debug '.*' \
		--allowlist-file '.*/glue\.h' -- \
		-Wp,-MMD,$(depfile) -w --target=x86_64-linux-gnu -std=gnu11 \
		$(NOSTDINC_FLAGS) $(LINUXINCLUDE) -D__KERNEL__ -D__BINDGEN__ \
		-include $(srctree)/include/linux/compiler_types.h

$(obj)/glue_generated.rs: $(src)/glue.h FORCE
	$(call if_changed_dep,bindgen_glue)
