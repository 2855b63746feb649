/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SYSCALLS_ROWS_H
#define SYSCALLS_ROWS_H

#include <err.h>
#include <stdlib.h>

/* A call that fails is fast, so none may fail unnoticed. */
#define CHECK(condition)							\
	do {									\
		if (!(condition))						\
			err(EXIT_FAILURE, "%s: not %s", __func__, #condition);	\
	} while (0)

/* Each row runs in a process of its own, so nothing needs tearing down. */
struct row {
	const char *name;
	long operations;
	void (*operation)(void);
	/* Optional; is given @size. */
	void (*set_up)(int size);
	int size;
};

/* Each ends with a row that has no name. A suite's program need not have them all. */
extern const struct row file_rows[], ipc_rows[], process_rows[], credential_rows[];
#pragma weak file_rows
#pragma weak ipc_rows
#pragma weak credential_rows

#endif
