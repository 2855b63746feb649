// SPDX-License-Identifier: GPL-2.0
/* Rust functions that test modules call. Rust cannot export them itself. */

#include <kunit/visibility.h>
#include <linux/export.h>

#include "glue.h"

EXPORT_SYMBOL_IF_KUNIT(ironheap_ksmap_bytes);
EXPORT_SYMBOL_IF_KUNIT(ironheap_ksmap_gate_name);
EXPORT_SYMBOL_IF_KUNIT(ironheap_ksmap_mode);
