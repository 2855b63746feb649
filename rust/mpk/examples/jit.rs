// SPDX-License-Identifier: MIT OR Apache-2.0

//! A JIT for arithmetic whose code all threads can run, and only the compiling thread can write.
//!
//! `jit EXPRESSION X` evaluates a postfix expression such as `x x * 1 +`. With `--stray-write`,
//! another thread tries to store to the code in the midst of a compilation, and dies of it.

use mpk::{Group, Options, Protection};
use std::error::Error;
use std::sync::mpsc;

type Function = extern "C" fn(i64) -> i64;

/// x86-64 for a stack machine.
fn translate(expression: &str) -> Result<Vec<u8>, String> {
    const PUSH_X: u8 = 0x57;
    const PUSH_RAX: u8 = 0x50;
    const POP_RAX: u8 = 0x58;
    const POP_RCX: u8 = 0x59;
    const RETURN: u8 = 0xc3;

    let (mut code, mut depth) = (Vec::new(), 0);
    for word in expression.split_whitespace() {
        let operation: &[u8] = match word {
            "+" => &[0x48, 0x01, 0xc8],
            "-" => &[0x48, 0x29, 0xc8],
            "*" => &[0x48, 0x0f, 0xaf, 0xc1],
            _ => &[],
        };
        if !operation.is_empty() {
            if depth < 2 {
                return Err(format!("`{word}` needs two operands"));
            }
            code.extend([&[POP_RCX, POP_RAX], operation, &[PUSH_RAX]].concat());
            depth -= 1;
            continue;
        }
        match word.parse::<i64>() {
            Ok(number) => {
                code.extend([&[0x48, 0xb8][..], &number.to_le_bytes(), &[PUSH_RAX]].concat())
            }
            Err(_) if word == "x" => code.push(PUSH_X),
            Err(_) => return Err(format!("`{word}` is not a number, x, +, - or *")),
        }
        depth += 1;
    }
    if depth != 1 {
        return Err(format!("the expression leaves {depth} values, not one"));
    }
    code.extend([POP_RAX, RETURN]);
    Ok(code)
}

struct CodeCache(Group);

impl CodeCache {
    fn new() -> mpk::Result<Self> {
        let mut group = Group::new(1 << 20)?;
        group.protect(Protection::READ_EXECUTE)?;
        Ok(Self(group))
    }

    /// The function lives as long as the cache. `meanwhile` runs while the code is writable.
    fn compile(
        &mut self,
        expression: &str,
        meanwhile: impl FnOnce(),
    ) -> Result<Function, Box<dyn Error>> {
        let code = translate(expression)?;
        let block = self.0.allocate(code.len())?;
        let mut pages = self.0.write()?;
        pages.copy_from(block.start, &code)?;
        meanwhile();
        drop(pages);
        // SAFETY: The block now holds a function of that type.
        Ok(unsafe { std::mem::transmute::<*mut u8, Function>(self.0.as_ptr().add(block.start)) })
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (flags, arguments): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|it| it.starts_with("--"));
    let has = |flag: &str| flags.iter().any(|it| it == flag);
    let [expression, x] = &arguments[..] else {
        return Err("usage: jit [--stray-write] [--allow-fallback] EXPRESSION X".into());
    };
    let (x, stray_write) = (x.parse()?, has("--stray-write"));
    Options::new()
        .allow_fallback(has("--allow-fallback"))
        .init()?;

    let mut cache = CodeCache::new()?;
    let last_byte = cache.0.as_ptr() as usize + cache.0.len() - 1;
    let (calls, to_call) = mpsc::channel::<Function>();
    let (results, result) = mpsc::channel();
    let runner = std::thread::spawn(move || {
        for function in to_call {
            if stray_write {
                // SAFETY: The byte is mapped and unused. This is the mistake on show.
                unsafe { (last_byte as *mut u8).write_volatile(0) };
            }
            results.send(function(x)).unwrap();
        }
    });
    let run = |function| calls.send(function).ok().and_then(|()| result.recv().ok());

    let identity = cache.compile("x", || ())?;
    // Earlier code goes on running while new code is written.
    let function = cache.compile(expression, || assert_eq!(run(identity), Some(x)))?;
    if !stray_write {
        println!("{}", run(function).ok_or("the runner has gone")?);
    }
    drop(calls);
    runner.join().map_err(|_| "the runner panicked".into())
}
