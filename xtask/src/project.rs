// SPDX-License-Identifier: GPL-2.0
//! What every command starts from.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{ensure, Context, Result};

use crate::cache::Cache;
use crate::carried::Carried;
use crate::flags::Common;
use crate::process::env_path;
use crate::{files, process};

pub struct Project {
    /// The top of the checkout, or of the files that an installed program carries.
    pub root: PathBuf,
    pub cache: Cache,
    /// Whether missing tools may be installed.
    pub install: bool,
    /// The Linux source that the user chose, if any.
    pub kernel_src: Option<PathBuf>,
    pub base_config: PathBuf,
    /// The security and ABI options of that configuration that may be turned off.
    pub allow_off: Vec<String>,
    /// Whether its kernels are built to be booted by us.
    pub boots_guests: bool,
    base_config_text: OnceLock<String>,
    carried: Option<Carried>,
}

impl Project {
    pub fn new(flags: Common, boots_guests: bool) -> Result<Self> {
        let cache = Cache::locate()?;
        // Cargo's value at run time stays right when the checkout is moved.
        let checkout = env_path("CARGO_MANIFEST_DIR").and_then(|xtask| checkout_of(&xtask));
        let carried = match checkout {
            Some(_) => None,
            None => Carried::unpack(&cache)?,
        };
        let root = (checkout.or_else(|| Some(carried.as_ref()?.root.clone())))
            .or_else(|| checkout_of(Path::new(env!("CARGO_MANIFEST_DIR"))))
            .context("this debug build's checkout is gone; install a release build")?;
        Ok(Self {
            cache,
            install: flags.install,
            kernel_src: flags.kernel_src.or_else(|| env_path("IRONHEAP_KERNEL_SRC")),
            base_config: match flags.base_config {
                Some(folder) if folder.is_dir() => config_in(&folder)?,
                chosen => chosen.unwrap_or_else(|| root.join("configs/base.config")),
            },
            base_config_text: OnceLock::new(),
            allow_off: flags.allow_off,
            boots_guests,
            carried,
            root,
        })
    }

    /// It is read once, as it may be a pipe.
    pub fn base_config_text(&self) -> Result<&str> {
        if let Some(text) = self.base_config_text.get() {
            return Ok(text);
        }
        let text = files::read_packed_text(&self.base_config)?;
        Ok(self.base_config_text.get_or_init(|| text))
    }

    /// What `git describe` says of its files.
    pub fn commit(&self) -> Option<String> {
        if let Some(carried) = &self.carried {
            return carried.commit.map(String::from);
        }
        let mut git = Command::new("git");
        git.args(["describe", "--always", "--dirty", "--abbrev=12"]);
        process::stdout(git.current_dir(&self.root)).ok()
    }

    /// The cargo that started us, at the top of the checkout.
    pub fn cargo(&self) -> Command {
        let mut cargo = Command::new(env_path("CARGO").unwrap_or("cargo".into()));
        cargo
            .current_dir(&self.root)
            .env("CARGO_TERM_COLOR", "never")
            .env("CARGO_TERM_QUIET", "false");
        cargo
    }

    /// Where cargo builds.
    pub fn target(&self) -> PathBuf {
        (self.root).join(env_path("CARGO_TARGET_DIR").unwrap_or("target".into()))
    }

    /// With a target folder of its own, as the flag would rebuild everything.
    pub fn cargo_with_loom(&self) -> Command {
        let mut cargo = self.cargo();
        cargo
            .env("RUSTFLAGS", "--cfg loom")
            .env("CARGO_TARGET_DIR", self.target().join("loom"));
        cargo
    }

    /// The arguments with which cargo picks each crate's `tests/loom.rs`.
    pub fn loom_targets(&self) -> Result<Vec<String>> {
        let mut arguments = Vec::new();
        for manifest in files::walk(&self.root.join("rust"))? {
            let has = |test| manifest.with_file_name(test).exists();
            if manifest.ends_with("Cargo.toml")
                && (has("tests/loom.rs") || has("tests/loom/main.rs"))
            {
                let table: toml::Table = files::read_toml(&manifest)?;
                let name = table.get("package").and_then(|it| it.get("name")?.as_str());
                arguments.extend(name.map(|name| format!("--package={name}")));
            }
        }
        arguments.push("--test=loom".into());
        Ok(arguments)
    }

    /// Whether `root` is a copy that an installed program has unpacked.
    pub fn is_carried(&self) -> bool {
        self.carried.is_some()
    }

    /// `path` as messages show it: relative to the checkout if it lies there.
    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }
}

fn config_in(folder: &Path) -> Result<PathBuf> {
    let config = folder.join(".config");
    ensure!(
        config.exists(),
        "{} is a folder with no .config; give --base-config a file, or a configured kernel tree",
        folder.display()
    );
    Ok(config)
}

/// Another project's cargo may have started us, and named its own folder.
fn checkout_of(xtask: &Path) -> Option<PathBuf> {
    let root = xtask.parent()?;
    root.join("kernel-glue").is_dir().then(|| root.to_owned())
}
