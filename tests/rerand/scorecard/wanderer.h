/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SCORECARD_WANDERER_H
#define SCORECARD_WANDERER_H

/**
 * struct wanderer - The functions of a module that moves, where modules can.
 * @visit: Calls @visitor, whose return address shows where the module runs.
 * @load_address: Returns an address of its code as it was loaded.
 * @stored_return: Returns its own return address, as it lies on the stack.
 */
struct wanderer {
	unsigned long (*visit)(unsigned long (*visitor)(void));
	unsigned long (*load_address)(void);
	unsigned long (*stored_return)(void);
};

extern const struct wanderer scorecard_wanderer;

#endif
