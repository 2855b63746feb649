// SPDX-License-Identifier: GPL-2.0
//! How the patches and packages say where they come from.

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The author of the patches, and the packages' maintainer. It takes no mail.
pub const AUTHOR: (&str, &str) = ("The Ironheap project", "ironheap@localhost");
