// SPDX-License-Identifier: GPL-2.0
//! Commit messages, in a patch file of ours and in the series.

use crate::dist::identity::AUTHOR;

/// The trailer by which a commit of the series names its folder of `kernel-glue`.
pub const TRAILER: &str = "Ironheap-Part";

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// `Name <address>`, unless it is the project.
    pub author: Option<String>,
    /// The subject and the paragraphs that follow, without the trailer.
    pub text: String,
}

impl Message {
    /// Tidies `text` as git does, so that a message compares equal after a round trip.
    pub fn new(author: Option<&str>, text: &str) -> Self {
        let lines: Vec<_> = (text.lines().map(str::trim_end))
            .filter(|line| part_in(line).is_none())
            .collect();
        let mut paragraphs = (lines.split(|line| line.is_empty())).filter(|it| !it.is_empty());
        let subject = paragraphs.next().unwrap_or_default().join(" ");
        let mut text = Vec::from_iter(subject.split_whitespace()).join(" ");
        text.extend(paragraphs.map(|lines| format!("\n\n{}", lines.join("\n"))));
        let author = author.filter(|it| *it != project_author());
        Self {
            author: author.map(String::from),
            text,
        }
    }

    /// The message of a patch file, and the rest of that file.
    pub fn split(patch: &[u8]) -> (Self, &[u8]) {
        let lines = patch.split_inclusive(|&byte| byte == b'\n');
        let head =
            lines.take_while(|it| !it.starts_with(b"---") && !it.starts_with(b"diff --git "));
        let (head, diff) = patch.split_at(head.map(<[u8]>::len).sum());
        let head = String::from_utf8_lossy(head).replace("\r\n", "\n");
        let (headers, body) = head.split_once("\n\n").unwrap_or((&head, ""));
        let headers = headers.replace("\n ", " ");
        let header = |name| {
            headers
                .lines()
                .find_map(|line| Some(line.strip_prefix(name)?.trim()))
        };
        let subject = header("Subject:").unwrap_or_default();
        let tagged = subject
            .strip_prefix("[PATCH")
            .and_then(|it| it.split_once(']'));
        let subject = tagged.map_or(subject, |(_, rest)| rest);
        (
            Self::new(header("From:"), &format!("{subject}\n\n{body}")),
            diff,
        )
    }

    pub fn subject(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }

    /// As a patch file of ours begins.
    pub fn as_head(&self) -> String {
        let from = self.author.as_ref().map(|it| format!("From: {it}\n"));
        let blank = if self.text.contains('\n') { "" } else { "\n" };
        format!(
            "{}Subject: [PATCH] {}\n{blank}",
            from.unwrap_or_default(),
            self.text
        )
    }

    /// As a commit of the series has it.
    pub fn with_trailer(&self, part: &str) -> String {
        let last = self.text.lines().skip(1).last().unwrap_or_default();
        let key = last.split_once(": ").unwrap_or_default().0;
        let blank = if key.ends_with("-by") { "" } else { "\n" };
        format!("{}\n{blank}{TRAILER}: {part}\n", self.text)
    }
}

pub fn project_author() -> String {
    format!("{} <{}>", AUTHOR.0, AUTHOR.1)
}

/// The part that `line` names, if it is the trailer.
pub fn part_in(line: &str) -> Option<&str> {
    let (key, value) = line.split_once(':')?;
    key.eq_ignore_ascii_case(TRAILER).then_some(value.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_git_format_patch_is_read_like_one_of_ours() {
        let mail = "From 0123 Mon Sep 17 00:00:00 2001\nFrom: A <a@b>\nSubject: [PATCH 2/3] mm: a\n long one\n\
            MIME-Version: 1.0\n\nWhy. \n\n\nSigned-off-by: A <a@b>\nIronheap-Part: core\n---\ndiff";
        let (message, diff) = Message::split(mail.as_bytes());
        let text = "mm: a long one\n\nWhy.\n\nSigned-off-by: A <a@b>\n";
        assert_eq!(diff, b"---\ndiff");
        assert_eq!(
            message.as_head(),
            format!("From: A <a@b>\nSubject: [PATCH] {text}")
        );
        assert_eq!(
            message.with_trailer("x"),
            format!("{text}Ironheap-Part: x\n")
        );
        assert_eq!(Message::split(message.as_head().as_bytes()).0, message);
    }
}
