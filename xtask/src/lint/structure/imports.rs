// SPDX-License-Identifier: GPL-2.0
//! No file of a crate, and no C header, may need itself by way of others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::Delimiter;

use super::circles::{self, Graph};
use super::source::{Source, Token};
use crate::files;
use crate::kernel::includes::included_by;

/// The `api` folders together are one module of Linux's crate `kernel`.
const KERNEL_CRATE: &str = "rust/kernel";
const ITEMS: [&str; 9] = [
    "const", "enum", "fn", "mut", "static", "struct", "trait", "type", "union",
];
/// The longest chain of re-exports that is followed.
const MAX_HOPS: usize = 8;

pub fn circles_in_c(sources: &[Source]) -> Vec<String> {
    let headers = sources.iter().filter(|it| it.is_header());
    let headers: BTreeMap<_, _> = headers
        .filter_map(|it| Some((it.target.as_ref()?, it)))
        .collect();
    let edges = headers.iter().map(|(target, header)| {
        let included = header
            .text
            .lines()
            .filter_map(|line| included_by(target, line));
        let ours = included.filter_map(|it| Some(&*headers.get(&it)?.path));
        (&*header.path, ours.collect())
    });
    circles::describe(&edges.collect(), "include")
}

pub fn circles_in_rust(sources: &[Source]) -> Vec<String> {
    let is_root = |path: &Path| {
        let is_test = path.iter().any(|it| it == "tests" || it == "examples");
        (path.ends_with("lib.rs") || path.ends_with("main.rs")) && !is_test
    };
    let roots = sources.iter().filter(|it| is_root(&it.path));
    let folders: BTreeSet<_> = roots.filter_map(|it| it.path.parent()).collect();
    let mut crates = BTreeMap::<_, Crate>::new();
    for source in sources
        .iter()
        .filter(|it| files::has_extension(&it.path, &["rs"]))
    {
        let in_kernel = source
            .target
            .as_deref()
            .filter(|it| it.starts_with(KERNEL_CRATE));
        let (folder, path) = match (
            in_kernel,
            source.path.ancestors().find(|it| folders.contains(it)),
        ) {
            (Some(target), _) => (Path::new(KERNEL_CRATE), target),
            (None, Some(folder)) => (folder, &*source.path),
            (None, None) => continue,
        };
        let names = path
            .iter()
            .skip(folder.iter().count())
            .filter_map(|it| it.to_str());
        let module = names.filter(|it| !["lib.rs", "mod.rs"].contains(it));
        let module = Vec::from_iter(module.map(|it| it.trim_end_matches(".rs")));
        crates
            .entry(folder)
            .or_default()
            .read_module(&source.path, &module, &source.tokens);
    }
    crates
        .values()
        .flat_map(|it| circles::describe(&it.graph(), "import"))
        .collect()
}

/// The segments of a path such as `crate::a::B`.
type Segments<'a> = Vec<&'a str>;

#[derive(Default)]
struct Crate<'a> {
    /// The file of each module.
    modules: BTreeMap<Segments<'a>, &'a Path>,
    /// What each name that a module imports stands for there.
    imports: BTreeMap<Segments<'a>, Segments<'a>>,
    /// The paths that each module's code uses. A re-export alone is no use.
    uses: BTreeSet<(Segments<'a>, Segments<'a>)>,
    /// What the root spells out. Its other items are macros, or are made by macros.
    root_items: BTreeSet<&'a str>,
}

impl<'a> Crate<'a> {
    fn read_module(&mut self, file: &'a Path, module: &[&'a str], tokens: &'a [Token]) {
        self.modules.insert(module.to_vec(), file);
        self.read(file, module, tokens);
    }

    fn read(&mut self, file: &'a Path, module: &[&'a str], mut tokens: &'a [Token]) {
        let mut is_public = false;
        while let [token, rest @ ..] = tokens {
            tokens = match (token.word(), rest) {
                (None, [attribute, keyword, _, _, rest @ ..])
                    if is_for_tests(attribute) && keyword.is("mod") =>
                {
                    rest
                }
                (Some("pub"), [scope, rest @ ..]) if scope.is_group(Delimiter::Parenthesis) => rest,
                (Some("mod"), [name, body, rest @ ..]) => {
                    if let (Some(name), true) = (name.word(), body.is_group(Delimiter::Brace)) {
                        self.read_module(file, &[module, &[name]].concat(), body.inside());
                    }
                    rest
                }
                (Some("use"), [first, ..]) if !first.is_mark('<') => {
                    let (tree, rest) =
                        rest.split_at(rest.iter().take_while(|it| !it.is_mark(';')).count());
                    self.read_use(module, Vec::new(), tree, is_public);
                    rest
                }
                (Some(word), mut rest) => {
                    if module.is_empty() && ITEMS.contains(&word) {
                        self.root_items.extend(rest.first().and_then(Token::word));
                    }
                    let mut path = vec![word];
                    while let [one, two, next, after @ ..] = rest {
                        match next.word() {
                            Some(next) if one.is_mark(':') && two.is_mark(':') => path.push(next),
                            _ => break,
                        }
                        rest = after;
                    }
                    self.uses.insert((module.to_vec(), path));
                    rest
                }
                (None, _) => {
                    self.read(file, module, token.inside());
                    rest
                }
            };
            is_public = token.is("pub");
        }
    }

    fn read_use(
        &mut self,
        module: &[&'a str],
        mut path: Segments<'a>,
        tree: &'a [Token],
        is_public: bool,
    ) {
        let mut sides = tree.split(|it| it.is("as"));
        let (tree, alias) = (sides.next().unwrap_or_default(), sides.next());
        let segments = tree
            .iter()
            .filter_map(|it| it.word().or(it.is_mark('*').then_some("*")));
        path.extend(segments.filter(|it| *it != "self"));
        if let Some(group) = tree.last().filter(|it| it.is_group(Delimiter::Brace)) {
            for branch in group
                .inside()
                .split(|it| it.is_mark(','))
                .filter(|it| !it.is_empty())
            {
                self.read_use(module, path.clone(), branch, is_public);
            }
            return;
        }
        let name = alias
            .and_then(|it| it.first()?.word())
            .or(path.last().copied());
        if let Some(name) = name.filter(|it| *it != "*") {
            self.imports
                .insert([module, &[name]].concat(), path.clone());
        }
        if !is_public {
            self.uses.insert((module.to_vec(), path));
        }
    }

    fn graph(&self) -> Graph<'a> {
        let mut graph = Graph::new();
        for (module, path) in &self.uses {
            // A lone word that is also a module's name is a variable or a field.
            let is_variable =
                path.len() == 1 && self.modules.contains_key(&[&module[..], path].concat());
            if !is_variable {
                let needed = self.definer(module.clone(), path, 0);
                graph
                    .entry(self.modules[module])
                    .or_default()
                    .extend(needed);
            }
        }
        graph
    }

    /// The file that defines what `path` means in `module`, if it is in this crate.
    fn definer(&self, mut module: Segments<'a>, path: &[&'a str], hops: usize) -> Option<&'a Path> {
        for (index, &segment) in path.iter().enumerate() {
            let inner = [&module[..], &[segment]].concat();
            match (segment, self.imports.get(&inner)) {
                ("crate", _) => module.clear(),
                ("super", _) => _ = module.pop(),
                ("self", _) => {}
                _ if self.modules.contains_key(&inner) => module = inner,
                (_, Some(import)) if hops < MAX_HOPS => {
                    return self.definer(module, &[import, &path[index + 1..]].concat(), hops + 1);
                }
                ("*", _) => break,
                _ if index == 0 || module.is_empty() && !self.root_items.contains(segment) => {
                    return None
                }
                _ => break,
            }
        }
        self.modules.get(&module).copied()
    }
}

fn is_for_tests(attribute: &Token) -> bool {
    matches!(attribute.inside(), [cfg, condition]
        if cfg.is("cfg") && matches!(condition.inside(), [test] if test.is("test")))
}
