# SPDX-License-Identifier: GPL-2.0

KCOV_INSTRUMENT := n
KCSAN_SANITIZE := n

obj-y += core/ layers.o
obj-$(CONFIG_IRONHEAP_KSMAP) += ksmap/
obj-$(CONFIG_IRONHEAP_SPATIAL) += spatial/
obj-$(CONFIG_IRONHEAP_TEMPORAL) += temporal/
obj-$(CONFIG_IRONHEAP_LISTS) += lists/
obj-$(CONFIG_IRONHEAP_RERAND) += rerand/
obj-$(CONFIG_IRONHEAP_MPK) += mpk/
layers := $(filter-out core,$(patsubst %/,%,$(filter %/,$(obj-y))))

obj-$(CONFIG_IRONHEAP_KUNIT_TEST) += tests/

# All crates are built from here, as Kbuild has no order between folders. A crate
# can import only those that its line names, so no circle compiles.
#
# $(call crate,NAME,FOLDER,CRATES THAT IT USES,ITS GLUE)
define crate
obj-y += ironheap_$1.o
clean-files += libironheap_$1.rmeta
RUSTFLAGS_ironheap_$1.o := --emit=metadata=$(obj)/libironheap_$1.rmeta -L dependency=$(obj) \
	$(foreach used,$3,--extern ironheap_$(used)=$(obj)/libironheap_$(used).rmeta)
$(obj)/ironheap_$1.o: $(src)/$2/lib.rs $(3:%=$(obj)/ironheap_%.o) $(4:%=$(obj)/glue_%.rs) FORCE
	+$$(call if_changed_rule,rustc_o_rs)
endef

$(eval $(call crate,base,base))
$(eval $(call crate,slab,slab,base))
$(eval $(call crate,linux,linux,base slab,core))
$(foreach layer,$(layers), \
	$(eval $(call crate,$(layer),$(layer)/logic,base slab)) \
	$(eval $(call crate,$(layer)_linux,$(layer)/linux,base slab linux $(layer),$(layer))))
$(eval $(call crate,compose,compose,base slab linux $(layers) $(layers:%=%_linux)))

# Each binding gets what its own glue.h declares, and the public headers that are
# listed here. Linux's types come from the kernel crate's bindings.
public-core := ironheap
public-lists := ilist_magazines ilist_types
public-mpk := ironheap_mpk

quiet_cmd_bindgen_glue = BINDGEN $@
      cmd_bindgen_glue = \
	$(BINDGEN) $< -o $@ --rust-target 1.68 --use-core --no-layout-tests \
		--no-doc-comments --no-prepend-enum-name --no-derive-copy --no-derive-debug \
		--no-recursive-allowlist --allowlist-file '.*/$*/glue\.h' \
		--blocklist-type 'cred|group_info|kmem_cache|module|page|pt_regs|task_struct' \
		$(foreach header,$(public-$*),--allowlist-file '.*/linux/$(header)\.h') -- \
		-Wp,-MMD,$(depfile) -w --target=x86_64-linux-gnu -std=gnu11 \
		$(NOSTDINC_FLAGS) $(LINUXINCLUDE) -D__KERNEL__ -D__BINDGEN__ \
		-include $(srctree)/include/linux/compiler_types.h

export IRONHEAP_GLUE := $(abspath $(obj)/glue)
targets += $(patsubst %,glue_%.rs,core $(layers))

$(obj)/glue_%.rs: $(src)/%/glue.h FORCE
	$(call if_changed_dep,bindgen_glue)
