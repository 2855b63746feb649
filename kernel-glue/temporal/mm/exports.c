// SPDX-License-Identifier: GPL-2.0
/* What modules use of the layer's Rust, which cannot export it, and its static key. */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/ironheap_pkru.h>

#include "windows.h"

EXPORT_SYMBOL_IF_KUNIT(ironheap_temporal_gate);
EXPORT_SYMBOL_IF_KUNIT(ironheap_temporal_figure);
EXPORT_SYMBOL_IF_KUNIT(ironheap_temporal_state);

#ifdef CONFIG_IRONHEAP_TEMPORAL_PKU
EXPORT_SYMBOL(ironheap_pkru_key);
#endif
EXPORT_SYMBOL_IF_KUNIT(ironheap_is_closed_alias);
