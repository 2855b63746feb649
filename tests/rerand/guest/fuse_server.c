// SPDX-License-Identifier: GPL-2.0
/*
 * fuse_server FOLDER BLOCKS: mounts a file system that can only tell its size, and
 * serves it until it is unmounted.
 */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static int channel;

static void reply(const struct fuse_in_header *request, int error, void *body, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, -error, request->unique };
	struct iovec parts[] = { { &header, sizeof(header) }, { body, size } };

	if (writev(channel, parts, 2) < 0)
		err(1, "cannot write to /dev/fuse");
}

static void answer(const struct fuse_in_header *request, unsigned long blocks)
{
	struct fuse_init_out greeting = { .major = 7, .minor = 31, .max_write = 4096 };
	struct fuse_statfs_out size = { .st = { .blocks = blocks, .bsize = 512 } };
	struct fuse_attr_out root = { .attr = { .ino = FUSE_ROOT_ID, .mode = S_IFDIR, .nlink = 1 } };

	if (request->opcode == FUSE_INIT)
		reply(request, 0, &greeting, sizeof(greeting));
	else if (request->opcode == FUSE_STATFS)
		reply(request, 0, &size, sizeof(size));
	else if (request->opcode == FUSE_GETATTR)
		reply(request, 0, &root, sizeof(root));
	else
		reply(request, EOPNOTSUPP, NULL, 0);
}

int main(int argc, char **argv)
{
	static union {
		struct fuse_in_header header;
		char bytes[2 * FUSE_MIN_READ_BUFFER];
	} request;
	char options[80];

	if (argc != 3)
		errx(2, "usage: fuse_server FOLDER BLOCKS");
	channel = open("/dev/fuse", O_RDWR);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", channel);
	if (channel < 0 || mount("server", argv[1], "fuse", 0, options))
		err(1, "cannot mount %s", argv[1]);

	while (read(channel, &request, sizeof(request)) > 0)
		answer(&request.header, strtoul(argv[2], NULL, 10));
	if (errno != ENODEV)
		err(1, "cannot read a request");
	return 0;
}
