// SPDX-License-Identifier: GPL-2.0
/* Wakes the machine from a suspend that follows at once. The kernel has no driver for the clock. */

#include <linux/acpi.h>
#include <linux/bcd.h>
#include <linux/mc146818rtc.h>
#include <linux/module.h>

/* It rings only once, so even on a busy host the machine must be asleep by then. */
#define DELAY_SECONDS 12

static u32 on_alarm(void *unused)
{
	return ACPI_INTERRUPT_HANDLED;
}

static int __init start(void)
{
	unsigned int second;

	if (ACPI_FAILURE(acpi_install_fixed_event_handler(ACPI_EVENT_RTC, on_alarm, NULL)))
		return -ENODEV;
	guard(spinlock_irq)(&rtc_lock);
	second = (bcd2bin(CMOS_READ(RTC_SECONDS)) + DELAY_SECONDS) % 60;
	CMOS_WRITE(RTC_ALARM_DONT_CARE, RTC_HOURS_ALARM);
	CMOS_WRITE(RTC_ALARM_DONT_CARE, RTC_MINUTES_ALARM);
	CMOS_WRITE(bin2bcd(second), RTC_SECONDS_ALARM);
	/* This clears them. */
	CMOS_READ(RTC_INTR_FLAGS);
	CMOS_WRITE(CMOS_READ(RTC_CONTROL) | RTC_AIE, RTC_CONTROL);
	return 0;
}
module_init(start);

MODULE_DESCRIPTION("Sets an alarm");
MODULE_LICENSE("GPL");
