// SPDX-License-Identifier: GPL-2.0
/* What modules use of the layer's Rust, which cannot export it, and its static key. */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/ironheap_pkru.h>

#include "internal.h"

EXPORT_SYMBOL_IF_KUNIT(ironheap_temporal_method);
EXPORT_SYMBOL_IF_KUNIT(ironheap_temporal_statistic);
EXPORT_SYMBOL_IF_KUNIT(ironheap_temporal_state);
EXPORT_SYMBOL_IF_KUNIT(ironheap_is_closed_alias);

#ifdef CONFIG_IRONHEAP_TEMPORAL_PKU
EXPORT_SYMBOL(ironheap_pkru_key);
#endif
