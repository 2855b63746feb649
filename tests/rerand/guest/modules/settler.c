// SPDX-License-Identifier: GPL-2.0
/* A module that is placed once. */

#include <linux/module.h>

#include "subject.h"

unsigned long settler_visit(visitor_t visitor, void *argument)
{
	unsigned long result = visitor(argument);

	barrier();
	return result;
}
EXPORT_SYMBOL_GPL(settler_visit);

MODULE_DESCRIPTION("Runs from one far address");
MODULE_LICENSE("GPL");
