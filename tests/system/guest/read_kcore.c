// SPDX-License-Identifier: GPL-2.0
/* Reads all of RAM through /proc/kcore, as a debugger may. */

#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void read_at(int fd, void *to, size_t length, off_t offset)
{
	if (pread(fd, to, length, offset) != (ssize_t)length)
		err(EXIT_FAILURE, "cannot read /proc/kcore at %#lx", offset);
}

int main(void)
{
	static char chunk[1 << 16];
	int fd = open("/proc/kcore", O_RDONLY);
	size_t total = 0;
	Elf64_Ehdr header;

	read_at(fd, &header, sizeof(header), 0);
	for (size_t i = 0; i < header.e_phnum; i++) {
		Elf64_Phdr segment;

		read_at(fd, &segment, sizeof(segment), header.e_phoff + i * sizeof(segment));
		if (segment.p_type != PT_LOAD || segment.p_paddr == (Elf64_Addr)-1)
			continue;
		for (size_t at = 0; at + sizeof(chunk) <= segment.p_filesz; at += sizeof(chunk)) {
			read_at(fd, chunk, sizeof(chunk), segment.p_offset + at);
			total += sizeof(chunk);
		}
	}
	if (total < (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))
		errx(EXIT_FAILURE, "it has only %zu bytes of RAM", total);
	return EXIT_SUCCESS;
}
