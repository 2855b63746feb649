// SPDX-License-Identifier: GPL-2.0
//! The source of one or more out-of-tree modules, and how the user wants it built.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{bail, ensure, Context, Result};
use tempfile::NamedTempFile;

use crate::files::{self, Digest};
use crate::host::{self, Program};
use crate::kernel::overlay::Overlay;
use crate::project::Project;
use crate::{flags, process, test_folders};

const DKMS_CONF: &str = "dkms.conf";
/// In the order of preference.
const BUILD_FILES: [&str; 3] = [DKMS_CONF, "Kbuild", "Makefile"];
/// The source is held in memory. A larger folder was named by mistake.
const MAX_BYTES: u64 = 1 << 30;

pub struct Package {
    /// The full path of the folder that is copied.
    pub root: PathBuf,
    /// One of [`BUILD_FILES`], from `root`.
    pub build_file: PathBuf,
    /// For make's command line.
    pub variables: Vec<String>,
}

impl Package {
    /// Finds the mistakes that can be found before there is a kernel.
    pub fn find(project: &Project, flags: &flags::Module) -> Result<Self> {
        let name = files::name(&flags.path);
        let (folder, name) = match flags.path.is_file() && BUILD_FILES.contains(&&*name) {
            true => (Path::new(".").join(flags.path.with_file_name("")), &*name),
            false => (flags.path.clone(), build_file_in(&flags.path)?),
        };
        let root = flags.root.as_ref().unwrap_or(&folder);
        let root = (root.canonicalize())
            .with_context(|| format!("cannot open --module-root {}", root.display()))?;
        let folder = folder.canonicalize()?;
        let Ok(below) = folder.strip_prefix(&root) else {
            bail!(
                "{} is not inside its --module-root, {}",
                folder.display(),
                root.display()
            );
        };
        let package = Self {
            build_file: below.join(name),
            root,
            variables: flags.variables.clone(),
        };
        if package.is_for_dkms() {
            host::require(project, &[Program::packaged_as_itself("bash")])?;
            package.check_syntax()?;
        }
        Ok(package)
    }

    pub fn in_folder(project: &Project, folder: &Path) -> Result<Self> {
        let flags = flags::Module {
            path: folder.to_owned(),
            ..Default::default()
        };
        Self::find(project, &flags)
    }

    pub fn is_for_dkms(&self) -> bool {
        self.build_file.ends_with(DKMS_CONF)
    }

    /// The folder of the build file, below `root` or a copy of it.
    pub fn folder_in(&self, root: &Path) -> PathBuf {
        let mut folder = root.join(&self.build_file);
        folder.pop();
        folder
    }

    pub fn sources(&self) -> Result<Overlay> {
        let (mut sources, mut bytes) = (Overlay::default(), 0);
        for (place, folder) in test_folders::of_module(&self.root)? {
            let found = match self.is_for_dkms() {
                // dkms copies hidden files too, and some packages keep their settings in one.
                true => files::walk_where(&folder, |name| !is_bookkeeping(name))?,
                false => files::walk(&folder)?,
            };
            for file in found.iter().filter(|file| !is_build_product(file)) {
                bytes += file.metadata()?.len();
                ensure!(
                    bytes <= MAX_BYTES,
                    "{} holds over {} GiB, all of which would be copied; is it the right folder?",
                    self.root.display(),
                    MAX_BYTES >> 30
                );
                sources.add(place.join(file.strip_prefix(&folder)?), file)?;
            }
        }
        Ok(sources)
    }

    /// Changes when the result of a build for the same kernel may.
    pub fn key(&self, sources: &Overlay) -> String {
        let mut digest = Digest::default();
        digest.add(sources.hash(|_| true));
        digest.add_path(&self.build_file);
        for variable in &self.variables {
            digest.add(variable);
        }
        digest.finish()
    }

    /// Its `dkms.conf`, as bash can read it.
    pub fn dkms_conf(&self) -> Result<String> {
        let file = self.root.join(&self.build_file);
        let bytes = files::read_limited(&file, files::MAX_TEXT_BYTES)?;
        ensure!(
            !bytes.contains(&0),
            "{} is UTF-16, or no text at all; save it as UTF-8",
            file.display()
        );
        // Lossy, as bash does not mind an author's name in Latin-1.
        let text = files::with_plain_line_ends(&String::from_utf8_lossy(&bytes));
        // Debian's packaging fills this in, and make would take it for a comment.
        Ok(text.replace("#MODULE_VERSION#", "0"))
    }

    fn check_syntax(&self) -> Result<()> {
        let copy = NamedTempFile::new()?;
        std::fs::write(&copy, self.dkms_conf()?)?;
        let mut bash = Command::new("bash");
        bash.args(["-O", "extglob", "-n"]).arg(copy.path());
        let finished = process::capture(bash, "reading dkms.conf")?;
        let original = self.root.join(&self.build_file);
        let complaint =
            (finished.output).replace(&*copy.path().to_string_lossy(), &original.to_string_lossy());
        ensure!(finished.status.success(), "{}", complaint.trim_end());
        Ok(())
    }
}

/// The name of the file that says how to build `folder`.
pub fn build_file_in(folder: &Path) -> Result<&'static str> {
    let shown = folder.display();
    std::fs::metadata(folder).with_context(|| format!("cannot open the module {shown}"))?;
    let mut names = BUILD_FILES.into_iter();
    names
        .find(|name| folder.join(name).is_file())
        .with_context(|| {
            format!(
                "{shown} is not a module's folder, which has a dkms.conf, a Kbuild or a Makefile"
            )
        })
}

/// Whether a file or folder of that name belongs to version control or to an editor.
fn is_bookkeeping(name: &str) -> bool {
    [".git", ".hg", ".svn"].contains(&name)
        || name.starts_with(".#")
        || name.ends_with('~')
        || name.ends_with(".swp")
}

/// Whether `file` is left from a build for some other kernel.
fn is_build_product(file: &Path) -> bool {
    let name = files::name(file);
    files::has_extension(file, &["o", "ko", "mod", "rerand", "rmeta"])
        || name.starts_with('.') && name.ends_with(".cmd")
        || name.ends_with(".mod.c")
        || name == "Module.symvers"
        || name == "modules.order"
}
