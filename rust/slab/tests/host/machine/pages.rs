// SPDX-License-Identifier: GPL-2.0

//! The page source: what the heap holds, what it is refused, and grace periods.

use super::buddy::Buddy;
use super::cpu::{assert_unlocked, interrupt_point};
use super::{aliases, config, end_grace_period, heap, pages, Host, Memory};
use ironheap_base::{
    Address, Block, Cpus, Effort, Frame, Node, PageSource, Placement, Purpose, MAX_ORDER, PAGE_SIZE,
};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const NODE_BYTES: usize = Memory::BYTES / 4;

#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// May use the reserves.
    pub entitled: bool,
    /// Would rather fail than get another node's memory.
    pub this_node: bool,
}

impl Request {
    pub const ORDINARY: Self = Self {
        entitled: false,
        this_node: false,
    };
}

/// A [`Purpose`] that can be compared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Metadata,
    Slab { owner: u32, objects: usize },
    Large,
}

impl From<Purpose<u32>> for Kind {
    fn from(purpose: Purpose<u32>) -> Self {
        match purpose {
            Purpose::Metadata => Self::Metadata,
            Purpose::Slab { owner, objects } => Self::Slab {
                owner,
                objects: objects.into(),
            },
            Purpose::Large => Self::Large,
        }
    }
}

/// A call for pages, as one of the nodes that could serve it sees it.
pub struct PageCall {
    /// How many calls came before.
    pub number: usize,
    pub kind: Kind,
    pub order: u8,
    pub effort: Effort,
    pub node: Node,
}

/// A block that the heap holds.
#[derive(Clone, Copy, Debug)]
pub struct HeldBlock {
    /// Tells it from earlier blocks at the same address.
    pub serial: usize,
    pub kind: Kind,
    pub base: Address,
    pub order: u8,
    pub node: Node,
    pub from_reserves: bool,
    /// How many of its objects have been constructed.
    pub constructed: usize,
    /// How many grace periods must have ended before it is released.
    read_until: usize,
}

impl HeldBlock {
    pub fn bytes(&self) -> usize {
        PAGE_SIZE << self.order
    }

    /// The part that may hold metadata: all that is not next to some other block.
    pub fn interior(&self) -> Range<usize> {
        self.base.0 + PAGE_SIZE..self.base.0 + self.bytes() - PAGE_SIZE
    }
}

pub struct Pages {
    /// How many calls for pages there have been.
    pub calls: usize,
    /// How many of them the first node to be asked did not serve.
    pub refusals: usize,
    /// Whether only the reserves are left.
    pub only_reserves: bool,
    /// What the task's memory policy picks, if not the local node.
    pub policy_node: Option<Node>,
    refuse: Box<dyn Fn(&PageCall) -> bool>,
    memory: Memory,
    nodes: Vec<Buddy>,
    held: BTreeMap<Address, HeldBlock>,
    constructed: BTreeSet<(usize, Address)>,
    graces_started: usize,
    graces_ended: usize,
}

impl Pages {
    pub(super) fn new(nodes: usize) -> Self {
        let memory = Memory::new();
        let start = |node| memory.start().0 + node * NODE_BYTES;
        assert!(nodes * NODE_BYTES <= Memory::BYTES);
        Self {
            calls: 0,
            refusals: 0,
            only_reserves: false,
            policy_node: None,
            refuse: Box::new(|_| false),
            nodes: Vec::from_iter((0..nodes).map(|n| Buddy::new(start(n)..start(n + 1)))),
            memory,
            held: BTreeMap::new(),
            constructed: BTreeSet::new(),
            graces_started: 0,
            graces_ended: 0,
        }
    }

    /// From now on, a node refuses the calls that `rule` picks.
    pub fn refuse(&mut self, rule: impl Fn(&PageCall) -> bool + 'static) {
        self.refuse = Box::new(rule);
    }

    pub fn held(&self) -> impl Iterator<Item = &HeldBlock> {
        self.held.values()
    }

    pub fn block_around(&self, address: Address) -> Option<HeldBlock> {
        let (_, block) = self.held.range(..=address).next_back()?;
        (address.offset_from(block.base) < block.bytes()).then_some(*block)
    }

    /// A copy of all metadata.
    pub fn snapshot(&self) -> Vec<u8> {
        let mut copy = Vec::new();
        for block in self.held().filter(|block| block.kind == Kind::Metadata) {
            let (start, len) = (block.interior().start, block.interior().len());
            // SAFETY: The interior of a metadata block is readable, and nothing else runs.
            copy.extend_from_slice(unsafe { std::slice::from_raw_parts(start as *const u8, len) });
        }
        copy
    }

    /// Starts a reader of `object` who goes on for as long as a grace period lets it.
    pub fn start_reader(&mut self, object: Address) {
        let base = self.block_around(object).unwrap().base;
        self.held.get_mut(&base).unwrap().read_until = self.graces_started + 1;
    }

    pub(super) fn note_constructed(&mut self, cache: u32, object: Address) {
        let block = self.block_around(object).expect("constructed in no block");
        assert!(matches!(block.kind, Kind::Slab { owner, .. } if owner == cache));
        let first = self.constructed.insert((block.serial, object));
        assert!(first, "{object:x?} was constructed twice");
        self.held.get_mut(&block.base).unwrap().constructed += 1;
    }

    pub fn is_in_grace_period(&self) -> bool {
        self.graces_started != self.graces_ended
    }

    pub(super) fn end_grace_period(&mut self) -> bool {
        std::mem::replace(&mut self.graces_ended, self.graces_started) != self.graces_started
    }

    fn take(&mut self, call: PageCall) -> Option<Block> {
        if (self.refuse)(&call) {
            return None;
        }
        let held = HeldBlock {
            serial: call.number,
            kind: call.kind,
            base: Address(self.nodes[usize::from(call.node.0)].take(call.order.into())?),
            order: call.order,
            node: call.node,
            from_reserves: self.only_reserves,
            constructed: 0,
            read_until: 0,
        };
        if held.kind == Kind::Metadata {
            self.memory.open(held.interior());
        }
        self.held.insert(held.base, held);
        Some(Block {
            base: held.base,
            frame: Memory::frame_of(held.base),
            order: held.order,
            node: held.node,
            from_reserves: held.from_reserves,
        })
    }

    fn give(&mut self, kind: Kind, block: Block) {
        let held = self.held.remove(&block.base).expect("released, not held");
        assert_eq!(
            (kind, block.order, block.node, block.from_reserves),
            (held.kind, held.order, held.node, held.from_reserves),
        );
        assert_eq!(block.frame, Memory::frame_of(held.base));
        let unread = self.graces_ended >= held.read_until;
        assert!(unread, "{held:x?} was released under a reader");
        if kind == Kind::Metadata {
            self.memory.close(held.interior());
        }
        self.nodes[usize::from(held.node.0)].give(held.base.0, held.order.into());
    }
}

// SAFETY: The buddies hand out each aligned block once, `take` opens those for metadata, and the
// number of nodes is fixed at boot.
unsafe impl PageSource for Host {
    type Request = Request;
    type Owner = u32;

    fn nodes() -> usize {
        config().nodes
    }

    fn frame_of(address: Address) -> Frame {
        Memory::frame_of(address)
    }

    fn alloc(
        purpose: Purpose<u32>,
        order: u8,
        placement: Placement,
        effort: Effort,
        request: Request,
    ) -> Option<Block> {
        assert_unlocked("a call for pages");
        assert!(order <= MAX_ORDER);
        interrupt_point();
        let (first, may_stray) = match placement {
            Placement::Anywhere => (Self::policy_node(), !request.this_node),
            Placement::Prefer(node) => (node, !request.this_node),
            Placement::Only(node) => (node, false),
        };
        let (first, nodes) = (usize::from(first.0), Self::nodes());
        assert!(first < nodes, "pages of a node that does not exist");
        pages(|pages| {
            let number = pages.calls;
            let allowed = !pages.only_reserves || request.entitled && effort == Effort::Full;
            let mut calls = (0..if may_stray { nodes } else { 1 }).map(|step| PageCall {
                number,
                kind: purpose.into(),
                order,
                effort,
                node: Node(((first + step) % nodes) as u16),
            });
            let block = allowed.then(|| calls.find_map(|call| pages.take(call)));
            let block = block.flatten();
            pages.calls += 1;
            let served = block.as_ref().map(|block| usize::from(block.node.0));
            pages.refusals += usize::from(served != Some(first));
            block
        })
    }

    unsafe fn release(purpose: Purpose<u32>, block: Block) {
        assert_unlocked("a release of pages");
        let block = aliases::released(block);
        pages(|pages| pages.give(purpose.into(), block));
        interrupt_point();
    }

    fn may_use_reserves(request: Request) -> bool {
        request.entitled
    }

    fn policy_node() -> Node {
        pages(|pages| pages.policy_node).unwrap_or_else(Self::local_node)
    }

    fn may_fall_back_to(_node: Node, request: Request) -> bool {
        !request.this_node
    }

    unsafe fn start_grace_period() {
        assert_unlocked("the start of a grace period");
        interrupt_point();
        pages(|pages| {
            assert_eq!(pages.graces_started, pages.graces_ended, "two at once");
            pages.graces_started += 1;
        });
    }

    fn wait_for_grace_period() {
        assert_unlocked("a sleep");
        // With no other task to start one, the caller would wait for ever.
        if !end_grace_period() {
            assert_ne!(heap().quarantined_bytes(), 0, "no grace period to wait for");
            aliases::rotate();
        }
    }
}
