// SPDX-License-Identifier: GPL-2.0
//! What rustc and clippy print with `--error-format=json`.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Diagnostic {
    pub message: String,
    pub level: String,
    pub rendered: String,
    code: Option<Code>,
    spans: Vec<Span>,
}

#[derive(Deserialize)]
struct Code {
    code: String,
}

#[derive(Deserialize)]
pub struct Span {
    pub file_name: String,
    pub line_start: usize,
    is_primary: bool,
    expansion: Option<Box<Expansion>>,
}

#[derive(Deserialize)]
struct Expansion {
    span: Span,
}

impl Diagnostic {
    /// The diagnostics among the lines of `output`, without the closing count.
    pub fn all_in(output: &str) -> Vec<Self> {
        let all = output
            .lines()
            .filter_map(|line| serde_json::from_str::<Self>(line).ok());
        all.filter(|diagnostic| !diagnostic.message.starts_with("aborting due to"))
            .collect()
    }

    /// Such as `E0382`.
    pub fn code(&self) -> Option<&str> {
        self.code.as_ref().map(|code| code.code.as_str())
    }

    /// Where it points, then each macro call that led there.
    pub fn places(&self) -> impl Iterator<Item = &Span> {
        let primary = self.spans.iter().find(|span| span.is_primary);
        std::iter::successors(primary, |span| Some(&span.expansion.as_ref()?.span))
    }
}
