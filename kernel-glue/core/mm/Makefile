# SPDX-License-Identifier: GPL-2.0

# init_on_free wipes red zones. The rest stays checked, as rustc does not link
# a crate without KASAN to a kernel crate with it.
KASAN_SANITIZE_free.o := n

# As for SLUB: what the allocator does is no function of a system call's input,
# and the sanitizers themselves allocate.
KCOV_INSTRUMENT := n
KCSAN_SANITIZE := n

# KFENCE and the reports count on tail calls, which FRAME_POINTER turns off.
ccflags-y += -foptimize-sibling-calls

# Tracers use __pa() too.
CFLAGS_REMOVE_translate.o := $(CC_FLAGS_FTRACE)

obj-y += alloc.o boot.o cache.o extension.o facts.o free.o hooks.o hotplug.o pages.o query.o
obj-y += report.o slab_debug.o spare_blocks.o sync.o traces.o tracks.o usage.o zeros.o
obj-y += owned_caches.o rust_helpers.o rust_modules.o
obj-$(CONFIG_IRONHEAP_WINDOWS) += translate.o windows.o
obj-$(CONFIG_MODULES) += exports.o
obj-$(CONFIG_KASAN) += kasan.o
obj-$(CONFIG_KFENCE) += kfence.o
obj-$(CONFIG_PROC_FS) += slabmem.o
obj-$(CONFIG_SYSFS) += cache_files.o cache_folders.o sysfs.o
