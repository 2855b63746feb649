// SPDX-License-Identifier: GPL-2.0
/* Wakes the machine within a second of any suspend. The kernel has no driver for the clock. */

#include <linux/acpi.h>
#include <linux/mc146818rtc.h>
#include <linux/module.h>

static u32 on_alarm(void *unused)
{
	return ACPI_INTERRUPT_HANDLED;
}

static int __init start(void)
{
	if (ACPI_FAILURE(acpi_install_fixed_event_handler(ACPI_EVENT_RTC, on_alarm, NULL)))
		return -ENODEV;
	guard(spinlock_irq)(&rtc_lock);
	CMOS_WRITE(RTC_ALARM_DONT_CARE, RTC_HOURS_ALARM);
	CMOS_WRITE(RTC_ALARM_DONT_CARE, RTC_MINUTES_ALARM);
	CMOS_WRITE(RTC_ALARM_DONT_CARE, RTC_SECONDS_ALARM);
	CMOS_WRITE(CMOS_READ(RTC_CONTROL) | RTC_AIE, RTC_CONTROL);
	return 0;
}
module_init(start);

MODULE_DESCRIPTION("Sets an alarm for every second");
MODULE_LICENSE("GPL");
