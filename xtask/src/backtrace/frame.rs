// SPDX-License-Identifier: GPL-2.0
//! An address in code, as the kernel prints it: `function+0x1c/0x40 [module]`.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::guest::log;

static SYMBOL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([\w.$]+)\+0x([0-9a-f]+)/0x([0-9a-f]+)(?: \[(\w+)[^\]]*\])?\s*$").unwrap()
});

/// How lines begin whose address is that of an instruction, and not one to return to.
const EXACT: [&str; 4] = [
    "RIP: ",
    "ironheap: blocked access",
    "ironheap: changed registers",
    "ironheap: out of bounds",
];

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Frame<'a> {
    pub function: &'a str,
    /// Of a byte in the instruction that is meant.
    pub offset: u64,
    /// The distance from the function to the next symbol.
    pub size: u64,
    pub module: Option<&'a str>,
}

impl<'a> Frame<'a> {
    /// The frame that ends `line`, unless it is a guess or has its source already.
    pub fn in_line(line: &'a str) -> Option<Self> {
        let message = log::message(line);
        if !message.contains("+0x") || is_guess(message) || message.starts_with("WARNING: CPU: ") {
            return None;
        }
        let parts = SYMBOL.captures(line)?;
        let number = |index| u64::from_str_radix(parts.get(index)?.as_str(), 16).ok();
        let is_exact = EXACT.iter().any(|start| message.starts_with(start));
        Some(Self {
            function: parts.get(1)?.as_str(),
            offset: number(2)?.saturating_sub(u64::from(!is_exact)),
            size: number(3)?,
            module: parts.get(4).map(|name| name.as_str()),
        })
    }
}

/// Whether the unwinder only found that address on the stack.
pub fn is_guess(message: &str) -> bool {
    message.trim_start().starts_with("? ")
}

/// What precedes the frame in `line`, if that is only the time and the indentation of a backtrace.
pub fn margin(line: &str) -> Option<&str> {
    let message = log::message(line).trim_start();
    let stands_alone = SYMBOL.find(message)?.start() == 0;
    stands_alone.then(|| &line[..line.len() - message.len()])
}
