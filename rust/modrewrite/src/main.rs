// SPDX-License-Identifier: GPL-2.0

//! The command that Kbuild runs on a module after it has been linked.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use modrewrite::Mode;

/// Makes a Linux module's code able to run from any address
#[derive(Parser)]
struct Flags {
    /// What the module must be fit for
    #[arg(long, default_value = "move")]
    mode: Mode,
    /// Promise that no call to this function has more than 22 arguments
    #[arg(long, value_name = "FUNCTION")]
    variadic: Vec<String>,
    /// Write here instead of replacing MODULE
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A .ko that has not been signed or compressed
    module: PathBuf,
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    match run(&flags) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("modrewrite: {}: {error:#}", flags.module.display());
            ExitCode::FAILURE
        }
    }
}

fn run(flags: &Flags) -> Result<()> {
    let input = fs::read(&flags.module).context("cannot read it")?;
    let rewritten = modrewrite::rewrite_trusting(&input, flags.mode, &flags.variadic)?;
    let output = flags.output.as_ref().unwrap_or(&flags.module);
    replace(output, &rewritten.bytes, &flags.module)
        .with_context(|| format!("cannot write {}", output.display()))?;
    if let Some(obstacle) = rewritten.plain_returns {
        let module = flags.module.display();
        eprintln!("modrewrite: {module}: return addresses will not be encrypted: {obstacle}");
    }
    Ok(())
}

/// Writes all of `bytes` or nothing, with the permissions of `model`.
fn replace(path: &Path, bytes: &[u8], model: &Path) -> Result<()> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    let mut file = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))?;
    file.write_all(bytes)?;
    (file.as_file()).set_permissions(fs::metadata(model)?.permissions())?;
    file.persist(path)?;
    Ok(())
}
