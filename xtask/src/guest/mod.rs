// SPDX-License-Identifier: GPL-2.0
//! Booting a kernel under QEMU and running a program of the host in it.

mod accelerator;
mod checks;
mod devices;
mod emulator;
mod initramfs;
pub mod log;
mod machine;
mod model;
mod module_index;
mod monitor;
mod options;
mod out_folder;
mod outcome;
mod signals;
mod streams;
mod terminal;

pub use accelerator::Accelerator;
pub use checks::Check;
pub use devices::Device;
pub use emulator::Emulator;
pub use model::Model;
pub use options::{mebibytes, End, Options, Streams};
pub use out_folder::OutFolder;
pub use outcome::{Failure, Outcome};
pub use signals::pass_interrupt_up;
pub use terminal::Terminal;
