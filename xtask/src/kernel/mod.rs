// SPDX-License-Identifier: GPL-2.0
//! Building kernels and modules.
//!
//! A tree is named by what would make it rebuild from scratch: source, tools and
//! configuration. Our files are synced into it, so an edit builds incrementally.
//! Each result is then copied to an image folder that never changes.
//!
//! Lock order: source, tree, image.

mod ac_check;
mod base_config;
mod changes;
pub mod includes;
pub mod kconfig;
pub mod layers;
pub mod layout;
pub mod module;
pub mod overlay;
pub mod patches;
mod prerequisites;
mod recipe;
mod rewriter;
pub mod source;
mod symbols;
pub mod tree;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{ensure, Result};

use crate::cache::Lock;
use crate::files::{self, Digest};
use crate::host::toolchain::{assignment, Toolchain};
use crate::profile::{Profile, Tree};
use crate::project::Project;
use crate::{flags, host, progress};
use overlay::Overlay;
use recipe::Recipe;
use source::Source;
use tree::BuildTree;

/// A built kernel. Its image and modules stay as they are while this lives.
pub struct Kernel {
    pub profile: Profile,
    pub image: PathBuf,
    /// The build tree, which a later build may change.
    pub tree: PathBuf,
    /// As `uname -r` prints it.
    pub release: String,
    /// Holds `bzImage`, `vmlinux`, `config` and `lib/modules`.
    pub folder: PathBuf,
    pub toolchain: Toolchain,
    stamp: String,
    _in_use: Lock,
}

pub fn main(project: &Project, flags: &flags::BuildKernel) -> Result<ExitCode> {
    let profile = Profile::resolve(project, &flags.profile)?;
    let path = if flags.dry_run {
        let toolchain = find_toolchain(project, &profile)?;
        let build = Build::configure(project, &profile, &toolchain)?;
        build.tree.path.join(".config")
    } else if flags.check {
        ensure!(
            profile.tree != Tree::Pristine,
            "--check compiles Ironheap's files, and `{}` has none; name a profile such as `full`",
            profile.name
        );
        make_in_tree(project, &profile, layers::OUR_FOLDER)?
    } else {
        build(project, &profile)?.image
    };
    println!("{}", path.display());
    Ok(ExitCode::SUCCESS)
}

/// Builds each profile, having configured them all: a mistake in the last must
/// not wait for the others' builds.
pub fn build_all(project: &Project, profiles: &[Profile]) -> Result<Vec<Kernel>> {
    for profile in profiles {
        Build::configure(project, profile, &find_toolchain(project, profile)?)?;
    }
    (profiles.iter())
        .map(|profile| build(project, profile))
        .collect()
}

pub fn build(project: &Project, profile: &Profile) -> Result<Kernel> {
    let toolchain = find_toolchain(project, profile)?;
    let build = Build::configure(project, profile, &toolchain)?;
    if !build.is_done() {
        build.compile(project, profile)?;
    }
    let Build {
        tree,
        folder,
        stamp,
        in_use,
        ..
    } = build;
    Ok(Kernel {
        profile: profile.clone(),
        image: folder.join("bzImage"),
        tree: tree.path,
        release: files::read_text(&folder.join("release"))?.trim().to_owned(),
        folder,
        toolchain,
        stamp,
        _in_use: in_use,
    })
}

/// Makes a target that needs no built kernel, and returns the tree.
pub fn make_in_tree(project: &Project, profile: &Profile, target: &str) -> Result<PathBuf> {
    let toolchain = find_toolchain(project, profile)?;
    let Build { tree, .. } = Build::configure(project, profile, &toolchain)?;
    tree.make(&format!("making {target}"), [target])?;
    Ok(tree.path)
}

/// What the base configuration or a layer file gives `option`, before Kconfig has had its say.
pub fn requested_value(
    project: &Project,
    profile: &Profile,
    option: &str,
) -> Result<Option<String>> {
    let lines = Recipe::of(project, profile)?.text();
    Ok(kconfig::values(&lines)
        .get(option)
        .map(|&value| value.into()))
}

fn find_toolchain(project: &Project, profile: &Profile) -> Result<Toolchain> {
    // A mistake in the configuration is told before anything is installed.
    let tools = Recipe::of(project, profile)?.tools();
    host::ensure(project, |survey| {
        survey.programs(&tools);
        Toolchain::survey(project, survey)
    })
}

/// A locked tree that is configured and has our files.
struct Build<'a> {
    tree: BuildTree<'a>,
    recipe: Recipe,
    /// Stands for our files and patches.
    stamp: String,
    /// Where the image belongs.
    folder: PathBuf,
    in_use: Lock,
    _source: Source,
}

impl<'a> Build<'a> {
    fn configure(project: &Project, profile: &Profile, toolchain: &'a Toolchain) -> Result<Self> {
        let recipe = Recipe::of(project, profile)?;
        let lines = recipe.text();
        let source = Source::prepare(project, toolchain)?;
        let key = Digest::default()
            .add(&source.hash)
            .add(&lines)
            .add([u8::from(profile.tree != Tree::Pristine)])
            .add(toolchain.identity())
            .add(tree::LINE_TABLES.concat())
            .finish();
        let tree = BuildTree::lock(project, toolchain, &project.cache.trees().join(&key))?;

        // Read after the wait for the lock, so as not to undo a newer build.
        let overlay = overlay_of(project, profile, &lines, &source)?;
        let mut stamp = overlay.hash(|_| true);
        if ac_check::is_needed(&lines) {
            // An image that passed under another list must be checked again.
            let sites = files::read(&project.root.join(ac_check::SITES_FILE))?;
            stamp = Digest::default().add(stamp).add(sites).finish();
        }
        if rewriter::is_needed(&lines) {
            let tool = rewriter::hash(project)?;
            stamp = Digest::default().add(stamp).add(tool).finish();
        }
        let folder = project.cache.images().join(format!("{key}-{stamp}"));
        let in_use = project.cache.share(&folder)?;
        if !(tree.is_built_from(&stamp) && folder.exists()) {
            tree.create_if_absent(&source, &profile.name)?;
            tree.mark_changing()?;
            overlay.sync(&tree.path, Some(&source.path))?;
            tree.configure(
                &recipe,
                &overlay.hash(|path| files::name(path).starts_with("Kconfig")),
            )?;
        }
        changes::review(&recipe, &tree)?;
        Ok(Self {
            tree,
            recipe,
            stamp,
            folder,
            in_use,
            _source: source,
        })
    }

    fn is_done(&self) -> bool {
        self.tree.is_built_from(&self.stamp)
    }

    fn compile(&self, project: &Project, profile: &Profile) -> Result<()> {
        let (tree, name) = (&self.tree, &profile.name);
        eprintln!("Building {name} in {}", tree.path.display());
        let started = Instant::now();
        let config = files::read_text(&tree.path.join(".config"))?;
        let has_modules = config.contains("\nCONFIG_MODULES=y");
        if rewriter::is_needed(&config) {
            rewriter::install(project, &tree.path)?;
        }
        let mut arguments = vec!["bzImage"];
        arguments.extend(has_modules.then_some("modules"));
        // Otherwise ccache preprocesses each file once more, to look for its twin.
        let has_no_twins = self.recipe.requests.shares_no_objects()
            || !layers::chosen(project, &config)?.is_empty();
        arguments.extend(has_no_twins.then_some("CCACHE_DEPEND=1"));
        tree.make(&format!("building {name}"), arguments)?;
        if ac_check::is_needed(&config) {
            let modules = has_modules.then(|| tree.modules_in(&tree.path));
            let modules = modules.transpose()?.unwrap_or_default();
            ac_check::check_kernel(project, &tree.path, &modules)?;
        }
        if !self.folder.exists() {
            publish(tree, &config, &self.folder)?;
        }
        tree.mark_built_from(&self.stamp)?;
        remove_unused_images(project, &files::name(&tree.path))?;
        eprintln!("Built {name} in {}", progress::minutes(started.elapsed()));
        Ok(())
    }
}

impl Kernel {
    /// Its `.config`.
    pub fn config(&self) -> Result<String> {
        files::read_text(&self.folder.join("config"))
    }

    /// Takes the build tree, which must still be as this kernel left it.
    pub fn lock_tree(&self, project: &Project) -> Result<BuildTree<'_>> {
        let tree = BuildTree::lock(project, &self.toolchain, &self.tree)?;
        ensure!(
            tree.is_built_from(&self.stamp),
            "another xtask has changed the tree of {} since this one built it; run the command again",
            self.profile.name
        );
        Ok(tree)
    }
}

fn overlay_of(
    project: &Project,
    profile: &Profile,
    config: &str,
    source: &Source,
) -> Result<Overlay> {
    let mut overlay = Overlay::default();
    if profile.tree != Tree::Pristine {
        for (target, file) in layout::placements(project)? {
            overlay.add(target, &file)?;
        }
        let chosen = layers::chosen(project, config)?;
        // A layer whose patches are missing must not be offered.
        for layer in layers::all(project)? {
            if !chosen.contains(&layer) {
                overlay.disable_options(&layers::kconfig_of(&layer));
            }
        }
        let patches = patches::read(project, &chosen)?;
        patches::apply(&patches, &source.path, &mut overlay)?;
    }
    Ok(overlay)
}

fn publish(tree: &BuildTree, config: &str, folder: &Path) -> Result<()> {
    let partial = tree.path.join(".xtask/image");
    files::remove(&partial)?;
    for (from, to) in [
        ("arch/x86/boot/bzImage", "bzImage"),
        ("vmlinux", "vmlinux"),
        (".config", "config"),
        ("include/config/kernel.release", "release"),
        (tree::PROFILE_NAME, "profile"),
    ] {
        files::copy(&tree.path.join(from), &partial.join(to))?;
    }
    if config.contains("\nCONFIG_MODULES=y") {
        let mut arguments = vec![
            "modules_install".into(),
            assignment("INSTALL_MOD_PATH", &partial),
        ];
        // Backtraces do not read compressed modules, whose DWARF would be slow to compress.
        if config.contains("\nCONFIG_MODULE_COMPRESS_ALL=y") {
            arguments.push("INSTALL_MOD_STRIP=1".into());
        }
        tree.make("installing modules", arguments)?;
    }
    files::create_dir(folder.parent().unwrap_or(folder))?;
    files::rename(&partial, folder)
}

/// Removes the earlier images of a tree that no guest is running.
fn remove_unused_images(project: &Project, key: &str) -> Result<()> {
    for image in files::list(&project.cache.images())? {
        if files::name(&image).starts_with(key) {
            project.cache.remove_unless_in_use(&image)?;
        }
    }
    Ok(())
}
