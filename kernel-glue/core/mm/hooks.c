// SPDX-License-Identifier: GPL-2.0
/* The questions that Linux asks of all layers at once. */

#include <linux/init.h>

#include "hooks.h"

bool __init ironheap_needs_pti(void)
{
	for_each_layer(layer) {
		if (layer->needs_pti && layer->needs_pti())
			return true;
	}
	return false;
}

bool ironheap_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address)
{
	for_each_layer(layer) {
		if (layer->claims_fault && layer->claims_fault(regs, error, address))
			return true;
	}
	return false;
}

bool ironheap_forbids_sva(void)
{
	for_each_layer(layer) {
		if (layer->forbids_sva && layer->forbids_sva())
			return true;
	}
	return false;
}
