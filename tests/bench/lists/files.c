// SPDX-License-Identifier: GPL-2.0
/* Rows that lean on epoll's ready list and timerfd's cancel list. */

#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "../syscalls/rows.h"

#define MANY 64

static int epoll, timer, watched;
static int counters[MANY];
static struct epoll_event events[MANY];

static void watch_counters(int count)
{
	epoll = epoll_create1(0);
	CHECK(epoll >= 0);
	for (watched = 0; watched < count; watched++) {
		struct epoll_event event = { .events = EPOLLIN };

		counters[watched] = event.data.fd = eventfd(0, 0);
		CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, event.data.fd, &event) == 0);
	}
}

static void signal_all(void)
{
	for (int i = 0; i < watched; i++)
		CHECK(eventfd_write(counters[i], 1) == 0);
}

static void wait_for_all(void)
{
	CHECK(epoll_wait(epoll, events, MANY, -1) == watched);
}

static void serve_events(void)
{
	eventfd_t count;

	signal_all();
	wait_for_all();
	for (int i = 0; i < watched; i++)
		CHECK(eventfd_read(events[i].data.fd, &count) == 0 && count == 1);
}

static void watch_ready_counters(int count)
{
	watch_counters(count);
	signal_all();
}

static void set_timer(int flags)
{
	static const struct itimerspec far_off = { .it_value.tv_sec = UINT32_MAX };

	CHECK(timerfd_settime(timer, TFD_TIMER_ABSTIME | flags, &far_off, NULL) == 0);
}

static void list_timers(int count)
{
	while (count--) {
		timer = timerfd_create(CLOCK_REALTIME, 0);
		set_timer(TFD_TIMER_CANCEL_ON_SET);
	}
}

static void relist_timer(void)
{
	set_timer(0);
	set_timer(TFD_TIMER_CANCEL_ON_SET);
}

static void set_clock(void)
{
	struct timespec now;

	CHECK(clock_gettime(CLOCK_REALTIME, &now) == 0);
	CHECK(clock_settime(CLOCK_REALTIME, &now) == 0);
}

const struct row file_rows[] = {
	{ "epoll_1", 4000, serve_events, watch_counters, 1 },
	{ "epoll_64", 100, serve_events, watch_counters, MANY },
	{ "epoll_still_ready", 500, wait_for_all, watch_ready_counters, MANY },
	{ "timerfd_relist", 3000, relist_timer, list_timers, MANY },
	{ "timerfd_clock_set", 500, set_clock, list_timers, MANY },
	{}
};
