// SPDX-License-Identifier: GPL-2.0
/* Creates COUNT empty files in the current directory, far faster than a shell can. */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int main(int argc, char **argv)
{
	char *end = NULL;
	long count = argc == 2 ? strtol(argv[1], &end, 10) : 0;

	if (count <= 0 || *end)
		errx(EXIT_FAILURE, "usage: create_files COUNT");

	for (long i = 0; i < count; i++) {
		char name[24];

		snprintf(name, sizeof(name), "%ld", i);
		if (mknod(name, S_IFREG | 0600, 0))
			err(EXIT_FAILURE, "cannot create file %s", name);
	}
	return EXIT_SUCCESS;
}
