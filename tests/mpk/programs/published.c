// SPDX-License-Identifier: GPL-2.0
/* A program as it would be written for the library published with the paper. */

#include <mpt/mpt.h>
#include <stdio.h>

int main(void)
{
	char *secret;
	int id;

	if (mpt_init(0) < 0)
		return 1;
	id = mpt_mmap((void **)&secret, 4096, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | MAP_PRIVATE);
	mpt_begin(id, PROT_READ | PROT_WRITE);
	snprintf(secret, 4096, "published");
	mpt_end(id);
	mpt_mprotect(id, PROT_READ);
	puts(secret);
	return mpt_destroy(id);
}
