// SPDX-License-Identifier: GPL-2.0
/* A second moving module, which calls the first. */

#include <linux/module.h>

#include "subject.h"

unsigned long peer_visit(visitor_t visitor, void *argument)
{
	unsigned long result = subject_visit(visitor, argument);

	barrier();
	return result;
}
EXPORT_SYMBOL_GPL(peer_visit);

MODULE_DESCRIPTION("Calls one moving module from another");
MODULE_LICENSE("GPL");
