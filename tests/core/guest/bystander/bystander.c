// SPDX-License-Identifier: GPL-2.0
/* A module that uses nothing, and so has nothing to wait for as it is unloaded. */

#include <linux/module.h>

MODULE_DESCRIPTION("Does nothing");
MODULE_LICENSE("GPL");
