// SPDX-License-Identifier: GPL-2.0
/* connections CASE: drives the device of samples/rust-cache, and fails unless it behaves. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEVICE		"/dev/rust_cache"
#define TRACING		"/sys/kernel/tracing/"
#define MAX_CONNECTIONS	256
#define INBOX_BYTES	512
#define GET_NUMBER	_IO('|', 0xc0)
#define SET_PEER	_IO('|', 0xc1)
#define GET_RECEIVED	_IO('|', 0xc2)

#define MANY		100
#define ROUNDS		300

#define expect(condition)	expect_at(condition, #condition, __LINE__)
#define fails_with(call, error)	((call) == -1 && errno == (error))

static void expect_at(int holds, const char *condition, int line)
{
	if (holds)
		return;
	printf("# line %d: %s, with errno %d\n", line, condition, errno);
	exit(1);
}

static int open_file(const char *path)
{
	int file = open(path, O_RDWR);

	expect(file >= 0);
	return file;
}

static void open_many(const char *path, int *files, int count)
{
	for (int i = 0; i < count; i++)
		files[i] = open_file(path);
}

static void close_many(int *files, int count)
{
	for (int i = 0; i < count; i++)
		expect(!close(files[i]));
}

static void put(int file, const char *text)
{
	expect(write(file, text, strlen(text)) == (ssize_t)strlen(text));
}

static void take(int file, const char *wanted)
{
	char text[INBOX_BYTES];
	size_t length = strlen(wanted);

	for (size_t got = 0; got < length;) {
		ssize_t count = read(file, text + got, length - got);

		expect(count > 0);
		got += count;
	}
	expect(!memcmp(text, wanted, length));
}

/* The number after @label, in the first line of @path that begins so. */
static long number_in(const char *path, const char *label)
{
	FILE *file = fopen(path, "r");
	char line[256];

	expect(!!file);
	do {
		expect(!!fgets(line, sizeof(line), file));
	} while (strncmp(line, label, strlen(label)));
	fclose(file);
	return atol(line + strlen(label));
}

/* It must come first, while no closed connection awaits its grace period. */
static void one_object(void)
{
	int files[MANY];

	open_many(DEVICE, files, MANY);
	expect(number_in("/proc/slabinfo", "rust_cache_connection ") == MANY);
}

static void set(const char *path, int value)
{
	int file = open(path, O_WRONLY | O_TRUNC);

	expect(file >= 0 && dprintf(file, "%d\n", value) > 0 && !close(file));
}

static long allocations_to_open(const char *path)
{
	int files[MANY];

	set(TRACING "trace", 0);
	set(TRACING "tracing_on", 1);
	open_many(path, files, MANY);
	set(TRACING "tracing_on", 0);
	close_many(files, MANY);
	return number_in(TRACING "trace", "# entries-in-buffer/entries-written:");
}

static void trace_allocations(int on)
{
	set(TRACING "events/kmem/kmalloc/enable", on);
	set(TRACING "events/kmem/kmem_cache_alloc/enable", on);
}

/* Beyond what any open file takes. Interrupts and the table of files add a few to either count. */
static void one_allocation(void)
{
	long ours, plain;

	set(TRACING "set_event_pid", getpid());
	trace_allocations(1);
	plain = allocations_to_open("/dev/null");
	ours = allocations_to_open(DEVICE);
	trace_allocations(0);
	printf("# %ld allocations, against %ld for /dev/null\n", ours, plain);
	expect(labs(ours - plain - MANY) < MANY / 2);
}

static void loopback(void)
{
	int file = open_file(DEVICE);

	put(file, "hello, ");
	put(file, "world");
	take(file, "HEL");
	take(file, "LO, WORLD");
}

static void peers(void)
{
	int sender = open_file(DEVICE), receiver = open_file(DEVICE);
	long number = ioctl(receiver, GET_NUMBER, 0L);

	expect(number >= 0 && number != ioctl(sender, GET_NUMBER, 0L));
	expect(!ioctl(sender, SET_PEER, number));
	put(sender, "ping");
	expect(ioctl(sender, GET_RECEIVED, number) == 4);
	take(receiver, "PING");

	close(receiver);
	expect(fails_with(write(sender, "x", 1), EPIPE));
	expect(fails_with(ioctl(sender, GET_RECEIVED, number), ENOENT));
}

static void refusals(void)
{
	int file = open_file(DEVICE);

	expect(fails_with(ioctl(file, SET_PEER, (long)MAX_CONNECTIONS), EINVAL));
	expect(fails_with(ioctl(file, GET_RECEIVED, -1L), EINVAL));
	expect(fails_with(ioctl(file, _IO('|', 0xff), 0L), ENOTTY));
	expect(fails_with(lseek(file, 1, SEEK_SET), ESPIPE));
	expect(fails_with(syscall(SYS_write, file, NULL, 1L), EFAULT));
	put(file, "kept");
	expect(fails_with(syscall(SYS_read, file, NULL, 1L), EFAULT));
	take(file, "KEPT");
}

static void full_inbox(void)
{
	int file = open_file(DEVICE);
	char text[INBOX_BYTES + 1];

	memset(text, '7', sizeof(text));
	expect(write(file, text, sizeof(text)) == INBOX_BYTES);
	expect(fails_with(write(file, text, 1), EAGAIN));
	text[INBOX_BYTES] = '\0';
	take(file, text);
	put(file, text);
}

static void full_table(void)
{
	int files[MAX_CONNECTIONS];

	open_many(DEVICE, files, MAX_CONNECTIONS);
	expect(fails_with(open(DEVICE, O_RDWR), EBUSY));
	close(files[7]);
	expect(ioctl(open_file(DEVICE), GET_NUMBER, 0L) == 7);
}

/* The numbers that come and go in the race. It keeps those below for itself. */
#define FIRST_FLEETING	3
#define FLEETING	2

static void come_and_go(int unused)
{
	int file = open_file(DEVICE);

	(void)unused;
	expect(write(file, "x", 1) == 1 || errno == EAGAIN);
	close(file);
}

static void write_to_the_fleeting(int file)
{
	for (long number = FIRST_FLEETING; number < FIRST_FLEETING + FLEETING; number++) {
		expect(!ioctl(file, SET_PEER, number));
		expect(write(file, "x", 1) == 1 || errno == EPIPE || errno == EAGAIN);
		expect(ioctl(file, GET_RECEIVED, number) >= 0 || errno == ENOENT);
	}
}

static void talk_to_itself(int file)
{
	put(file, "undisturbed");
	take(file, "UNDISTURBED");
}

static void start(void (*round)(int), int file)
{
	pid_t child = fork();

	expect(child >= 0);
	if (child)
		return;
	for (int i = 0; i < ROUNDS; i++)
		round(file);
	exit(0);
}

static void race(void)
{
	int files[FIRST_FLEETING], status;

	open_many(DEVICE, files, FIRST_FLEETING);
	start(talk_to_itself, files[0]);
	for (int i = 0; i < FLEETING; i++) {
		start(come_and_go, -1);
		start(write_to_the_fleeting, files[1 + i]);
	}
	while (wait(&status) > 0)
		expect(!status);
}

static void unload(void)
{
	int files[MANY];

	open_many(DEVICE, files, MANY);
	expect(fails_with(syscall(SYS_delete_module, "rust_cache", O_NONBLOCK), EWOULDBLOCK));
	for (int i = 0; i < MANY; i++)
		put(files[i], "never read");
	close_many(files, MANY);
	expect(!syscall(SYS_delete_module, "rust_cache", O_NONBLOCK));
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "one-object", one_object },
	{ "one-allocation", one_allocation },
	{ "loopback", loopback },
	{ "peers", peers },
	{ "refusals", refusals },
	{ "full-inbox", full_inbox },
	{ "full-table", full_table },
	{ "race", race },
	{ "unload", unload },
	{}
};

int main(int argc, char **argv)
{
	for (int i = 0; argc == 2 && cases[i].name; i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
