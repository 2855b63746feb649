// SPDX-License-Identifier: GPL-2.0
/* /dev/null_ioctl, whose ioctl() does nothing: a call to it is all wrapper. */

#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

static long do_nothing(struct file *file, unsigned int command, unsigned long argument)
{
	return 0;
}

static const struct file_operations null_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = do_nothing,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &null_fops,
};
module_misc_device(device);

MODULE_DESCRIPTION("A device whose ioctl does nothing");
MODULE_LICENSE("GPL");
