/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks of the configured layers. Include core/hooks.h, which adds the defaults. */
#ifndef MM_IRONHEAP_LAYERS_H
#define MM_IRONHEAP_LAYERS_H

#ifdef CONFIG_IRONHEAP_KSMAP
#include "ksmap/hooks.h"
#endif
#ifdef CONFIG_IRONHEAP_SPATIAL
#include "spatial/hooks.h"
#endif
#ifdef CONFIG_IRONHEAP_TEMPORAL
#include "temporal/hooks.h"
#endif
#ifdef CONFIG_IRONHEAP_RERAND
#include "rerand/hooks.h"
#endif

#endif /* MM_IRONHEAP_LAYERS_H */
