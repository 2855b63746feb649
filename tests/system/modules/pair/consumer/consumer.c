// SPDX-License-Identifier: GPL-2.0

#include <linux/module.h>

#include "../pair.h"

static int answer;
module_param(answer, int, 0444);
MODULE_PARM_DESC(answer, "What the provider said");

static bool complain;
module_param(complain, bool, 0);
MODULE_PARM_DESC(complain, "Warn while loading");

static int __init consumer_init(void)
{
	answer = pair_answer();
	WARN_ON(complain);
	return 0;
}
module_init(consumer_init);

static void __exit consumer_exit(void)
{
}
module_exit(consumer_exit);

MODULE_DESCRIPTION("Needs the module provider");
MODULE_LICENSE("GPL");
