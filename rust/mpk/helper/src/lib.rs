// SPDX-License-Identifier: GPL-2.0

//! The logic of the kernel helper for libmpk.
