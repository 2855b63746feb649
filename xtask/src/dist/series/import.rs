// SPDX-License-Identifier: GPL-2.0
//! Works out our patches and files from a series, without writing any.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure, Context, Result};

use super::mails::Mail;
use super::message::{part_in, Message, TRAILER};
use super::plan::{self, Commit};
use super::repository::Repository;
use crate::files;
use crate::kernel::layers;
use crate::kernel::layout::{self, Folder};
use crate::kernel::overlay::File;
use crate::kernel::patches::{self, Fuzz, Patch};
use crate::project::Project;

/// By path in the checkout; `None` for a file that is to go.
pub type Changes = BTreeMap<PathBuf, Option<File>>;

/// What must change for the checkout to give `mails`, a series for the source `pristine`.
pub fn changes(project: &Project, pristine: &Path, mails: &[Mail]) -> Result<Changes> {
    let checkout = Checkout::read(project, pristine)?;
    let repository = Repository::of(pristine, mails.iter().flat_map(|mail| &mail.targets))?;
    let applied = mails.iter().map(|mail| checkout.apply(&repository, mail));
    let mut commits = applied.collect::<Result<Vec<_>>>()?;
    for part in layers::parts(&checkout.layers) {
        let kconfig = layers::kconfig_of(part);
        ensure!(
            !checkout.placed.contains_key(&kconfig) || repository.path().join(&kconfig).exists(),
            "no patch adds {}; import takes the whole series, from Linux's own last commit on",
            kconfig.display()
        );
    }
    infer_parts(&mut commits);

    let patches = checkout.new_patches(&commits)?;
    patches::check_combinations(&patches, &checkout.layers, pristine, Fuzz::Allowed).context(
        "a patch depends on one that not every kernel with its layer has; \
         move the change, or name another part in its trailer",
    )?;
    let mut wanted = checkout.own_files(&repository, &commits)?;
    wanted.extend(checkout.patches.iter().map(|old| (old.path.clone(), None)));
    wanted.extend(
        patches
            .into_iter()
            .map(|it| (it.path, Some(plain(it.content)))),
    );
    wanted.extend(reworded_descriptions(project, &commits)?);

    let mut changes = Changes::new();
    for (path, file) in wanted {
        if File::read(&project.root.join(&path))? != file {
            changes.insert(path, file);
        }
    }
    Ok(changes)
}

/// A commit of the series.
struct Applied<'a> {
    /// Of its mail.
    name: &'a str,
    part: Option<String>,
    message: Message,
    /// The subject, as part of a file's name.
    slug: String,
    /// The files of ours that it changes.
    own_files: Vec<PathBuf>,
    /// What it does to Linux's files, if anything.
    diff: Option<Vec<u8>>,
    /// The checkout's patch with the same subject.
    earlier: Option<&'a Patch>,
}

impl Applied<'_> {
    fn part(&self) -> Result<&str> {
        self.part.as_deref().with_context(|| {
            let name = self.name;
            format!("{name} does not say where it belongs; end its message with `{TRAILER}: core`, or a layer's name")
        })
    }
}

/// A commit without the trailer belongs to the part that it lies in the middle of.
fn infer_parts(commits: &mut [Applied]) {
    for index in 0..commits.len() {
        let before = commits[..=index]
            .iter()
            .rev()
            .find_map(|it| it.part.clone());
        let after = commits[index..].iter().find_map(|it| it.part.clone());
        commits[index].part = before.filter(|it| Some(it) == after.as_ref());
    }
}

/// What the checkout has before the import.
struct Checkout<'a> {
    pristine: &'a Path,
    layers: Vec<String>,
    folders: Vec<Folder>,
    /// Our files: their paths in the checkout, by those in the tree.
    placed: BTreeMap<PathBuf, PathBuf>,
    patches: Vec<Patch>,
    /// The files that those change or add.
    patched: BTreeSet<PathBuf>,
}

impl<'a> Checkout<'a> {
    fn read(project: &Project, pristine: &'a Path) -> Result<Self> {
        let layers = layers::all(project)?;
        let patches = patches::read(project, &layers)?;
        let placed = layout::placements(project)?.into_iter();
        Ok(Self {
            pristine,
            folders: layout::folders(project)?,
            placed: placed
                .map(|(target, file)| (target, project.relative(&file).into()))
                .collect(),
            patched: patches.iter().flat_map(Patch::targets).flatten().collect(),
            layers,
            patches,
        })
    }

    fn is_ours(&self, path: &Path) -> bool {
        let is_new = !self.pristine.join(path).exists() && !self.patched.contains(path);
        self.placed.contains_key(path)
            || is_new && self.folders.iter().any(|it| path.starts_with(&it.to))
    }

    fn apply(&'a self, repository: &Repository, mail: &'a Mail) -> Result<Applied<'a>> {
        let name = &*mail.name;
        let before = patches::scratch_copy(repository.path(), &mail.targets)?;
        repository.apply(mail).context(
            "the series does not apply; give all of it, and name the Linux that it is based on with --kernel-src",
        )?;
        let paths = repository.changed_paths()?;
        if let Some(link) = paths
            .iter()
            .find(|it| repository.path().join(it).is_symlink())
        {
            bail!(
                "{name} makes {} a symbolic link, which a build cannot copy",
                link.display()
            );
        }
        let text = repository.show("%B")?;
        let named = BTreeSet::from_iter(text.lines().filter_map(part_in));
        let known = layers::parts(&self.layers);
        ensure!(
            named.len() <= 1 && named.iter().all(|part| known.contains(part)),
            "{name} has `{TRAILER}: {}`; it must name one of {}",
            Vec::from_iter(named).join(", "),
            known.join(", ")
        );
        let part = named.first().copied();
        let message = Message::new(Some(&repository.show("%an <%ae>")?), &text);

        let has_subject =
            |it: &&Patch| Message::split(&it.content).0.subject() == message.subject();
        let earlier =
            (self.patches.iter().filter(has_subject)).min_by_key(|it| Some(&*it.part) != part);
        let (own_files, in_linux): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|it| self.is_ours(it));
        let diff = match earlier {
            _ if in_linux.is_empty() => None,
            // Only its line numbers may be out of date, which is not worth a change.
            Some(patch) if leads_to(patch, &in_linux, before.path(), repository.path())? => {
                Some(Message::split(&patch.content).1.to_vec())
            }
            _ => Some(repository.diff(&in_linux)?),
        };
        let (part, slug) = (part.map(String::from), repository.show("%f")?);
        Ok(Applied {
            name,
            part,
            message,
            slug,
            own_files,
            diff,
            earlier,
        })
    }

    /// In the order in which they apply.
    fn new_patches(&self, commits: &[Applied]) -> Result<Vec<Patch>> {
        let mut by_part = BTreeMap::<_, Vec<_>>::new();
        for commit in commits {
            if let Some(diff) = &commit.diff {
                by_part
                    .entry(commit.part()?)
                    .or_default()
                    .push((commit, diff));
            }
        }
        let mut patches = Vec::new();
        for part in layers::parts(&self.layers) {
            let commits = by_part.remove(part).unwrap_or_default();
            let folder = Path::new("kernel-glue").join(part).join("patches");
            let earlier = commits.iter().map(|(commit, _)| {
                let name = commit
                    .earlier
                    .filter(|it| it.part == part)
                    .map(|it| files::name(&it.path));
                (name, &*commit.slug)
            });
            for ((commit, diff), name) in commits.iter().zip(file_names(earlier.collect())) {
                let content = match commit.earlier {
                    Some(it) if Message::split(&it.content) == (commit.message.clone(), diff) => {
                        it.content.clone()
                    }
                    _ => [commit.message.as_head().as_bytes(), diff].concat(),
                };
                let (part, path) = (part.to_owned(), folder.join(name));
                patches.push(Patch {
                    part,
                    path,
                    content,
                });
            }
        }
        Ok(patches)
    }

    /// Each file of ours as the last commit leaves it.
    fn own_files(&self, repository: &Repository, commits: &[Applied]) -> Result<Changes> {
        let mut wanted: Changes = self.placed.values().map(|it| (it.clone(), None)).collect();
        let mut seen = BTreeSet::new();
        for commit in commits {
            for target in commit.own_files.iter().filter(|it| seen.insert(*it)) {
                let Some(file) = File::read(&repository.path().join(target))? else {
                    continue;
                };
                let path = match self.placed.get(target) {
                    Some(path) => path.clone(),
                    None => self.place_for(target, commit)?,
                };
                wanted.insert(path, Some(file));
            }
        }
        Ok(wanted)
    }

    /// Where in the checkout `target` belongs, a new file that `commit` adds.
    fn place_for(&self, target: &Path, commit: &Applied) -> Result<PathBuf> {
        let (name, shown) = (commit.name, target.display());
        let mut parts = target.iter().map(|it| it.to_string_lossy());
        ensure!(
            !parts.any(|it| it.starts_with('.') || it.ends_with('~')),
            "{name} adds {shown}, but a build copies no hidden file or backup; take it out"
        );
        let mut folders =
            Vec::from_iter(self.folders.iter().filter(|it| target.starts_with(&it.to)));
        let deepest = folders.iter().map(|it| it.to.iter().count()).max();
        folders.retain(|it| Some(it.to.iter().count()) == deepest);
        if folders.len() > 1 {
            let part = commit.part()?;
            folders.retain(|it| layers::owner(&it.from, &self.layers) == part);
        }
        let [Folder { from, to }] = folders[..] else {
            bail!("{name} adds {shown}, and kernel-glue/layout.toml has no single folder of its part for that; name another part in its trailer");
        };
        Ok(from.join(target.strip_prefix(to)?))
    }
}

/// Whether `patch` changes just `paths`, and turns them from `before` into `after` without fuzz.
fn leads_to(patch: &Patch, paths: &[PathBuf], before: &Path, after: &Path) -> Result<bool> {
    let has_paths = patch
        .targets()
        .is_ok_and(|it| it == paths.iter().cloned().collect());
    if !has_paths || patch.apply_in(before, Fuzz::Refused).is_err() {
        return Ok(false);
    }
    for path in paths {
        if File::read(&before.join(path))? != File::read(&after.join(path))? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Names for one folder's patches, from the name that each has there already and its slug. They
/// are numbered afresh only if their numbers cannot give that order.
fn file_names(patches: Vec<(Option<String>, &str)>) -> Vec<String> {
    let (mut numbered, mut last) = (Vec::new(), 0);
    for (name, slug) in &patches {
        let earlier = name.as_deref().and_then(|name| {
            let (number, rest) = name.split_once('-')?;
            Some((number.parse::<usize>().ok()?, rest.to_owned()))
        });
        let (number, rest) = earlier.unwrap_or((last + 1, format!("{slug:.80}.patch")));
        numbered.push((number, rest));
        last = number;
    }
    let is_ordered = numbered.is_sorted_by(|a, b| a.0 < b.0);
    let names = (1..).zip(numbered).map(|(place, (number, rest))| {
        format!("{:04}-{rest}", if is_ordered { number } else { place })
    });
    names.collect()
}

/// Each `series.toml` with a message that the series has reworded.
fn reworded_descriptions(project: &Project, commits: &[Applied]) -> Result<Changes> {
    let mut first_changed_by = BTreeMap::new();
    for (index, commit) in commits.iter().enumerate().rev() {
        first_changed_by.extend(commit.own_files.iter().map(|path| (path, index)));
    }
    // A planned commit has become the one that adds most of its files.
    let mut planned = Vec::new();
    for commit in plan::commits(project)? {
        if let Commit::Files(commit) = commit {
            let adders = Vec::from_iter(
                commit
                    .added
                    .iter()
                    .filter_map(|it| first_changed_by.get(it)),
            );
            let most = adders
                .iter()
                .max_by_key(|one| adders.iter().filter(|it| it == one).count());
            planned.push((most.map(|index| **index), commit));
        }
    }
    let mut edits = BTreeMap::<_, Vec<_>>::new();
    for (index, commit) in commits.iter().enumerate().filter(|it| it.1.diff.is_none()) {
        match Vec::from_iter(planned.iter().filter(|it| it.0 == Some(index)))[..] {
            [(_, own)] if own.message.text == commit.message.text => {}
            [(_, own)] => edits
                .entry(&own.part)
                .or_default()
                .push((&own.span, &commit.message.text)),
            _ => eprintln!(
                "note: {} changes only our own files, so its message is not stored",
                commit.name
            ),
        }
    }
    let mut changes = Changes::new();
    for (part, mut edits) in edits {
        let path = plan::description_of(part);
        let mut text = files::read_text(&project.root.join(&path))?;
        edits.sort_by_key(|(span, _)| span.start);
        for (span, message) in edits.into_iter().rev() {
            text.replace_range(span.clone(), &as_toml(message));
        }
        changes.insert(path, Some(plain(text.into_bytes())));
    }
    Ok(changes)
}

fn as_toml(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '\\' => r"\\".into(),
        c if c.is_control() && !"\n\t".contains(c) => format!("\\u{:04x}", u32::from(c)),
        c => c.to_string(),
    });
    let escaped = String::from_iter(escaped).replace(r#"""""#, r#"\"\"\""#);
    format!("\"\"\"\n{escaped}\n\"\"\"")
}

fn plain(content: Vec<u8>) -> File {
    File {
        content,
        executable: false,
    }
}
