// SPDX-License-Identifier: GPL-2.0
/* Overwriting what links an object into a list. */

#include "row.h"

const struct row list_rows[] = {
	{}
};
