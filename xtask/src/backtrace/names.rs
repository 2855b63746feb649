// SPDX-License-Identifier: GPL-2.0
//! The names of Rust functions, which the kernel prints as the linker has them.

/// A longer name loses its generic arguments, which can fill several lines.
const MAX_LENGTH: usize = 80;

/// `text` with each Rust symbol in it demangled.
pub fn demangle(text: &str) -> String {
    let is_outside = |c: char| !c.is_ascii_alphanumeric() && !"_.$".contains(c);
    let words = text.split_inclusive(is_outside).map(|piece| {
        let word = piece.trim_end_matches(is_outside);
        // It would also take a name without the underscore, as Windows has them.
        match rustc_demangle::try_demangle(word) {
            Ok(name) if word.starts_with('_') => {
                shorten(&format!("{name:#}")) + &piece[word.len()..]
            }
            _ => piece.to_owned(),
        }
    });
    words.collect()
}

/// Turns `<Heap<A, B> as Drop>::drop::<C>` into `<Heap<…> as Drop>::drop::<…>`, if it is long.
pub fn shorten(name: &str) -> String {
    if name.len() <= MAX_LENGTH {
        return name.to_owned();
    }
    let (mut short, mut depth, mut previous) = (String::new(), 0, ' ');
    for c in name.chars() {
        let follows_a_name = previous.is_alphanumeric() || "_:}".contains(previous);
        match c {
            '<' if depth > 0 => depth += 1,
            '<' if follows_a_name => {
                depth = 1;
                short += "<…>";
            }
            '>' if depth > 0 && previous != '-' => depth -= 1,
            _ if depth == 0 => short.push(c),
            _ => {}
        }
        previous = c;
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rust_symbols_change() {
        for (line, expected) in [
            (
                "x, caller _RNvNtCs7KrlJ20Ljs0_14ironheap_linux6report7respond+0x31b/0x340 [m]",
                "x, caller ironheap_linux::report::respond+0x31b/0x340 [m]",
            ),
            ("0010:_RNvCs1_1a1b.llvm.123+0x1/0x2", "0010:a::b+0x1/0x2"),
            ("_ZN1a1b17h0123456789abcdefE", "a::b"),
        ] {
            assert_eq!(demangle(line), expected);
        }
        let others = "RAX: 0 RNvCs1_1a1b _RET_IP_ _RNvCs1_9cut f.cold+0x1/0x2 é";
        assert_eq!(demangle(others), others);
    }

    #[test]
    fn a_long_name_loses_its_generic_arguments() {
        let long = "a::Long".repeat(12);
        assert_eq!(
            shorten(&format!(
                "<Heap<{long}<u8>> as Drop>::drop::<fn() -> u8>::{{closure#0}}"
            )),
            "<Heap<…> as Drop>::drop::<…>::{closure#0}"
        );
        assert_eq!(shorten("drop_in_place::<Mine>"), "drop_in_place::<Mine>");
    }
}
