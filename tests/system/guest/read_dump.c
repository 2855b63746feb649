// SPDX-License-Identifier: GPL-2.0
/*
 * read_dump OBJECT TASK CRED_OFFSET UID_OFFSET: prints the text in a slab object and a
 * task's UID from /proc/vmcore. It knows only VMCOREINFO and the page tables.
 */

#define _GNU_SOURCE
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KERNEL_MAP	0xffffffff80000000
#define FRAME_MASK	0x000ffffffffff000
#define PRESENT		0x1
#define LARGE		0x80

static int dump;
static Elf64_Ehdr header;
static Elf64_Phdr segments[64];
static char notes[1 << 16];

static void read_file(void *to, size_t bytes, off_t offset)
{
	if (pread(dump, to, bytes, offset) != (ssize_t)bytes)
		err(1, "cannot read /proc/vmcore");
}

static uint64_t info(const char *name, int base)
{
	const char *line = memmem(notes, sizeof(notes), name, strlen(name));

	if (!line)
		errx(1, "VMCOREINFO has no %s", name);
	return strtoull(line + strlen(name), NULL, base);
}

static void read_physical(void *to, size_t bytes, uint64_t address)
{
	for (Elf64_Phdr *at = segments; at < segments + header.e_phnum; at++) {
		if (at->p_type == PT_LOAD && address - at->p_paddr < at->p_filesz)
			return read_file(to, bytes, at->p_offset + address - at->p_paddr);
	}
	errx(1, "physical address %#lx is not in the dump", address);
}

/* The bytes lie in one page. */
static void read_virtual(void *to, size_t bytes, uint64_t address)
{
	uint64_t entry = info("SYMBOL(init_top_pgt)=", 16) - KERNEL_MAP +
			 info("NUMBER(phys_base)=", 10);

	for (int shift = info("NUMBER(pgtable_l5_enabled)=", 10) ? 48 : 39; ; shift -= 9) {
		uint64_t within = (1UL << shift) - 1;

		read_physical(&entry, 8, (entry & FRAME_MASK) + 8 * ((address >> shift) % 512));
		if (!(entry & PRESENT))
			errx(1, "%#lx is not mapped", address);
		if (shift == 12 || entry & LARGE)
			return read_physical(to, bytes,
					     (entry & FRAME_MASK & ~within) + (address & within));
	}
}

int main(int count, char **words)
{
	uint64_t numbers[4], cred;
	char text[16];
	uint32_t uid;

	if (count != 5)
		errx(2, "it takes four numbers");
	for (int i = 0; i < 4; i++)
		numbers[i] = strtoull(words[1 + i], NULL, 10);
	dump = open("/proc/vmcore", O_RDONLY);
	read_file(&header, sizeof(header), 0);
	if (header.e_phnum * sizeof(*segments) > sizeof(segments))
		errx(1, "the dump has too many segments");
	read_file(segments, header.e_phnum * sizeof(*segments), header.e_phoff);
	if (segments->p_type != PT_NOTE || segments->p_filesz >= sizeof(notes))
		errx(1, "the dump does not begin with its notes");
	read_file(notes, segments->p_filesz, segments->p_offset);

	read_virtual(text, sizeof(text), numbers[0]);
	read_virtual(&cred, sizeof(cred), numbers[1] + numbers[2]);
	read_virtual(&uid, sizeof(uid), cred + numbers[3]);
	printf("%.16s %u\n", text, uid);
	return 0;
}
