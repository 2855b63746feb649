// SPDX-License-Identifier: GPL-2.0
/* Has overwriter.ko damage one of this program's lists, and checks what the kernel does next. */

#include "../../../lists/guest/harness.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/timerfd.h>

#define PARAMETERS	"/sys/module/overwriter/parameters/"
/* Enough new objects to be given every free slot of a quiet cache. */
#define NEWER		500

static int commands;

static void command(const char *text)
{
	CHECK(write(commands, text, strlen(text)) > 0);
}

/* Some of these objects are freed after a grace period, in batches. */
static void expect_no_reuse(void (*make_one)(void))
{
	for (int i = 0; i < NEWER; i++) {
		if (i % (NEWER / 8) == 0)
			sleep(1);
		make_one();
	}
	CHECK(atoi(read_file(PARAMETERS "reuses")) == 0);
}

static int add_item(int epoll, unsigned int count)
{
	struct epoll_event wanted = { .events = EPOLLIN };
	int fd = eventfd(count, 0);

	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &wanted) == 0);
	return fd;
}

static void make_item(void)
{
	static int epoll;

	epoll = epoll ?: epoll_create1(0);
	add_item(epoll, 0);
}

static bool wait_fails(int epoll)
{
	struct epoll_event event;

	return epoll_wait(epoll, &event, 1, 20000) == -1 && errno == EIO;
}

static void epoll_entry(void)
{
	struct pollfd outer = { .fd = epoll_create1(0), .events = POLLIN };

	command("watch ep_poll_callback");
	eventfd_write(add_item(outer.fd, 0), 1);
	command("zero-entry");
	add_item(outer.fd, 1);
	CHECK(wait_fails(outer.fd) && wait_fails(outer.fd));
	CHECK(poll(&outer, 1, 0) == 1 && (outer.revents & POLLERR));
	close(outer.fd);
	expect_no_reuse(make_item);
}

/* It looks as if it were on the ready list already. */
static void epoll_idle_entry(void)
{
	int epoll = epoll_create1(0), fd = add_item(epoll, 0);
	struct epoll_event event;
	eventfd_t count;

	command("watch ep_poll_callback");
	CHECK(eventfd_write(fd, 1) == 0);
	CHECK(eventfd_read(fd, &count) == 0 && epoll_wait(epoll, &event, 1, 0) == 0);
	command("zero-entry");
	CHECK(eventfd_write(fd, 1) == 0);
	CHECK(wait_fails(epoll));
}

static void epoll_head(void)
{
	int epoll = epoll_create1(0), fd;
	struct epoll_event event;
	eventfd_t count;

	command("watch ep_poll_callback");
	fd = add_item(epoll, 0);
	CHECK(eventfd_write(fd, 1) == 0);
	CHECK(eventfd_read(fd, &count) == 0 && epoll_wait(epoll, &event, 1, 0) == 0);
	start_sleeper(wait_fails, epoll);
	start_sleeper(wait_fails, epoll);
	command("zero-head");
	CHECK(eventfd_write(fd, 1) == 0);
	reap(2);
}

static void send_message(int queue)
{
	long type = 1;

	CHECK(msgsnd(queue, &type, 0, 0) == 0);
}

static void make_message(void)
{
	static int queue = -1;

	queue = queue < 0 ? msgget(IPC_PRIVATE, 0600) : queue;
	send_message(queue);
}

static void message(void)
{
	int queue = msgget(IPC_PRIVATE, 0600);
	long type;

	send_message(queue);
	command("watch msgsnd");
	send_message(queue);
	command("zero-entry");
	CHECK(msgrcv(queue, &type, 0, 2, IPC_NOWAIT) == -1 && errno == EIO);
	CHECK(msgctl(queue, IPC_RMID, NULL) == 0);
	expect_no_reuse(make_message);
}

static int cancelled_timer(void)
{
	const struct itimerspec never = { .it_value.tv_sec = 1L << 32 };
	int fd = timerfd_create(CLOCK_REALTIME, 0);

	CHECK(timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL) == 0);
	return fd;
}

static void make_timer(void)
{
	cancelled_timer();
}

/* Setting the clock would write to whatever took its place. */
static void timer(void)
{
	int fd;

	command("watch timerfd_settime");
	fd = cancelled_timer();
	command("zero-entry");
	close(fd);
	expect_no_reuse(make_timer);
}

/* The last two must not return. */

static void anon_vma(void)
{
	const size_t size = 1 << 21;
	char *area = mmap(NULL, 3 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + size;

	CHECK(mprotect(area, size, PROT_WRITE) == 0);
	command("watch __anon_vma_prepare");
	*area = 1;
	command("zero-entry");
	munmap(area, size);
}

static void ignore(int signal)
{
	(void)signal;
}

static void receiver(void)
{
	int queue = msgget(IPC_PRIVATE, 0600);
	pid_t parent = getpid();
	long type;

	signal(SIGUSR1, ignore);
	command("watch msgrcv");
	if (!fork()) {
		while (write(commands, "zero-entry", strlen("zero-entry")) < 0)
			usleep(1000);
		kill(parent, SIGUSR1);
		_exit(0);
	}
	msgrcv(queue, &type, 0, 0, 0);
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		CASE(epoll_entry), CASE(epoll_idle_entry), CASE(epoll_head), CASE(message),
		CASE(timer), CASE(anon_vma), CASE(receiver), {},
	};

	commands = open(PARAMETERS "do", O_WRONLY);
	for (const struct test_case *test = cases; argc == 2 && test->name; test++) {
		if (!strcmp(argv[1], test->name)) {
			test->run();
			puts("went on");
			return EXIT_SUCCESS;
		}
	}
	return EXIT_FAILURE;
}
