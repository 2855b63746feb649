// SPDX-License-Identifier: GPL-2.0

#include <linux/module.h>

#include "../pair.h"

#ifndef ANSWER
#define ANSWER 0
#endif

int pair_answer(void)
{
	return ANSWER;
}
EXPORT_SYMBOL_GPL(pair_answer);

MODULE_DESCRIPTION("Exports a number that a compiler flag sets");
MODULE_LICENSE("GPL");
