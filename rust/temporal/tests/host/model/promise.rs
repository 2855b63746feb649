// SPDX-License-Identifier: GPL-2.0

//! What must hold at every step, on every CPU.

use super::{Block, Model, State};
use crate::machine::{hardware, CPUS};
use ironheap_base::{Address, Frame};

impl Model {
    /// Has each CPU use each pointer that exists, which also fills its TLB.
    pub fn check_promise(&self) {
        let blocks = &self.ledger.borrow().blocks;
        let has_users = |block: &&Block| {
            block.pointer.is_some()
                || matches!(block.state, State::Live | State::Quarantined | State::Taken)
        };
        hardware(|hardware| {
            for block in blocks.iter().filter(has_users) {
                for (address, own) in block.ends() {
                    for cpu in 0..CPUS {
                        let judge = |reached| judge(block, cpu, address, own, reached);
                        hardware.access(cpu, address, judge);
                    }
                }
            }
        });
    }
}

fn judge(block: &Block, cpu: usize, address: Address, own: Frame, reached: Option<Frame>) {
    let (holds, otherwise) = match block.state {
        // Lock-free readers may use a dead block until a grace period has passed.
        State::Live | State::Quarantined | State::Taken => {
            (reached == Some(own), "a block in use is out of reach")
        }
        State::Closing => (
            reached.is_none() || reached == Some(own),
            "a dangling pointer reaches another frame",
        ),
        State::JustReleased | State::Released | State::Cleaned => (
            reached.is_none(),
            "a dangling pointer reaches a released frame",
        ),
    };
    assert!(
        holds,
        "{otherwise}: CPU {cpu} gets {reached:x?} at {address:x?} in {block:x?}"
    );
}
