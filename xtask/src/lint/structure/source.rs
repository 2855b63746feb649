// SPDX-License-Identifier: GPL-2.0
//! A file of the checkout. Rust is read as tokens, which reaches the code inside macros too.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, Result};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::files;

pub struct Source {
    /// Relative to the checkout.
    pub path: PathBuf,
    /// Its path in a Linux tree, if it goes there.
    pub target: Option<PathBuf>,
    pub text: String,
    /// Empty unless it is Rust.
    pub tokens: Vec<Token>,
}

pub struct Token {
    pub line: usize,
    pub kind: Kind,
}

pub enum Kind {
    /// An identifier or a keyword.
    Word(String),
    Punctuation(char),
    Literal,
    Group(Delimiter, Vec<Token>),
}

impl Source {
    pub fn new(path: &Path, target: Option<PathBuf>, text: String) -> Result<Self> {
        let rust = if files::has_extension(path, &["rs"]) {
            &*text
        } else {
            ""
        };
        let stream = rust.parse().map_err(|error: proc_macro2::LexError| {
            anyhow!(
                "{}:{}: this is not Rust",
                path.display(),
                error.span().start().line
            )
        })?;
        Ok(Self {
            path: path.to_owned(),
            target,
            tokens: tokens_of(stream),
            text,
        })
    }

    pub fn is_header(&self) -> bool {
        files::has_extension(&self.path, &["h", "inc"])
    }

    pub fn finding(&self, line: usize, text: &str) -> String {
        format!("{}:{line}: {text}", self.path.display())
    }
}

fn tokens_of(stream: TokenStream) -> Vec<Token> {
    let tokens = stream.into_iter().map(|tree| Token {
        line: tree.span().start().line,
        kind: match tree {
            TokenTree::Ident(word) => Kind::Word(word.to_string()),
            TokenTree::Punct(mark) => Kind::Punctuation(mark.as_char()),
            TokenTree::Literal(_) => Kind::Literal,
            TokenTree::Group(group) => Kind::Group(group.delimiter(), tokens_of(group.stream())),
        },
    });
    tokens.collect()
}

impl Token {
    pub fn word(&self) -> Option<&str> {
        match &self.kind {
            Kind::Word(word) => Some(word),
            _ => None,
        }
    }

    pub fn is(&self, word: &str) -> bool {
        self.word() == Some(word)
    }

    pub fn is_mark(&self, mark: char) -> bool {
        matches!(self.kind, Kind::Punctuation(found) if found == mark)
    }

    pub fn is_group(&self, delimiter: Delimiter) -> bool {
        matches!(self.kind, Kind::Group(found, _) if found == delimiter)
    }

    /// Nothing, unless it is a group.
    pub fn inside(&self) -> &[Token] {
        match &self.kind {
            Kind::Group(_, tokens) => tokens,
            _ => &[],
        }
    }
}

/// The words among `tokens` at any depth, each with its line.
pub fn words_in(tokens: &[Token]) -> Vec<(usize, &str)> {
    let words = tokens.iter().flat_map(|token| match token.word() {
        Some(word) => vec![(token.line, word)],
        None => words_in(token.inside()),
    });
    words.collect()
}
