// SPDX-License-Identifier: GPL-2.0
/* What test modules use of the layer. */

#include <kunit/visibility.h>
#include <linux/export.h>

#include "internal.h"

EXPORT_SYMBOL_IF_KUNIT(spatial_key);
EXPORT_SYMBOL_IF_KUNIT(spatial_table_bytes);
