// SPDX-License-Identifier: GPL-2.0
/* What the compile row compiles. It is never run; a change to it changes the figures. */

#include <stdio.h>
#include <string.h>

long count_lines_with(const char *path, const char *word)
{
	FILE *file = fopen(path, "r");
	char line[256];
	long count = 0;

	if (!file)
		return -1;
	while (fgets(line, sizeof(line), file))
		count += !!strstr(line, word);
	fclose(file);
	return count;
}
