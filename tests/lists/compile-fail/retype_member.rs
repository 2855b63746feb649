// SPDX-License-Identifier: GPL-2.0

//! A member keeps its type, as that says where its link is.

use kernel::ironheap::list::{impl_has_membership, Member, Membership};
use kernel::ironheap::{AtOnce, Cache, Counted};

/// Something on a list.
pub struct Client<'a> {
    /// What makes it covariant.
    pub name: &'a str,
    waiting: Membership,
}

impl_has_membership!(Client<'_>, waiting);

type Waiting<'a> = Member<Client<'a>, AtOnce, &'static Cache<Counted<Client<'static>>>>;

/// Makes it a member of a supertype.
pub fn retype<'a>(member: Waiting<'static>, _name: &'a str) -> Waiting<'a> {
    member //~ ERROR lifetime may not live long enough
}
