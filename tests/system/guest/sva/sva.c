// SPDX-License-Identifier: GPL-2.0
/* Asks to share an address space with a device that has no IOMMU, and logs the answer. */

#include <linux/iommu.h>
#include <linux/module.h>

static int __init sva_init(void)
{
	static struct device device;

	pr_info("sva: error %ld\n", -PTR_ERR(iommu_sva_bind_device(&device, current->mm)));
	return 0;
}
module_init(sva_init);

MODULE_DESCRIPTION("Shows whether shared virtual addressing is refused outright");
MODULE_LICENSE("GPL");
