// SPDX-License-Identifier: GPL-2.0
/* Rust functions that test modules call. Rust cannot export them itself. */

#include <kunit/visibility.h>
#include <linux/export.h>

#include "internal.h"

/* KFENCE's suite uses obj_to_index(). */
EXPORT_SYMBOL_GPL(ironheap_slot_number);

EXPORT_SYMBOL_IF_KUNIT(ironheap_allows_user_copy);
EXPORT_SYMBOL_IF_KUNIT(ironheap_cache_count_live);
EXPORT_SYMBOL_IF_KUNIT(ironheap_cache_describe);
EXPORT_SYMBOL_IF_KUNIT(ironheap_cache_has_cached_on);
EXPORT_SYMBOL_IF_KUNIT(ironheap_cache_validate);
EXPORT_SYMBOL_IF_KUNIT(ironheap_history_of);
EXPORT_SYMBOL_IF_KUNIT(ironheap_metadata_bytes);
EXPORT_SYMBOL_IF_KUNIT(ironheap_metadata_of);
EXPORT_SYMBOL_IF_KUNIT(ironheap_response_name);
EXPORT_SYMBOL_IF_KUNIT(ironheap_slot_start);
EXPORT_SYMBOL_IF_KUNIT(ironheap_violation_count);
EXPORT_SYMBOL_IF_KUNIT(ironheap_violation_name);
