// SPDX-License-Identifier: GPL-2.0

//! The depot's lists of pages.

use crate::raw::page::{Header, Page, PageCell};
use crate::raw::platform::Platform;

/// Pages chained through their headers. A page is on one such list at most.
pub(crate) struct PageList<P: Platform>(PageCell<P>);

impl<P: Platform> PageList<P> {
    pub(crate) fn new() -> Self {
        Self(PageCell::new())
    }

    pub(crate) fn first(&self) -> Option<Page<P>> {
        self.0.get()
    }

    pub(crate) fn push(&self, page: Page<P>) {
        let first = self.first();
        page.header().prev.set(None);
        page.header().next.set(first);
        if let Some(next) = first {
            next.header().prev.set(Some(page));
        }
        self.0.set(Some(page));
    }

    /// Takes out `page`, which is on this list.
    pub(crate) fn remove(&self, page: Page<P>) {
        let Header { prev, next, .. } = page.header();
        let (prev, next) = (prev.get(), next.get());
        match prev {
            Some(before) => before.header().next.set(next),
            None => self.0.set(next),
        }
        if let Some(after) = next {
            after.header().prev.set(prev);
        }
    }

    pub(crate) fn pop(&self) -> Option<Page<P>> {
        let page = self.first()?;
        self.remove(page);
        Some(page)
    }
}
