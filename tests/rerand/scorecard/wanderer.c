// SPDX-License-Identifier: GPL-2.0
/* The module whose code the rows of code.c look at. */

#include <linux/delay.h>
#include <linux/module.h>

#include "wanderer.h"

static unsigned long visit(unsigned long (*visitor)(void))
{
	unsigned long result = visitor();

	/* A call to the kernel gives it a GOT, and keeps the one above from being a tail call. */
	usleep_range(1, 2);
	return result;
}

static unsigned long load_address(void)
{
	return _THIS_IP_;
}

static unsigned long stored_return(void)
{
	return _RET_IP_;
}

const struct wanderer scorecard_wanderer = { visit, load_address, stored_return };
EXPORT_SYMBOL_GPL(scorecard_wanderer);

MODULE_DESCRIPTION("Lets its code's addresses be known");
MODULE_LICENSE("GPL");
