// SPDX-License-Identifier: GPL-2.0
//! Which family of package names the host uses.

use std::fs;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distro {
    /// Its default LLVM and Rust are too old, so it has newer ones by other names.
    Debian12,
    Debian,
    Ubuntu,
    Fedora,
    Other,
}

impl Distro {
    pub fn detect() -> Self {
        Self::from_os_release(&fs::read_to_string("/etc/os-release").unwrap_or_default())
    }

    fn from_os_release(text: &str) -> Self {
        let field = |name: &str| {
            let value = text
                .lines()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
            value.unwrap_or_default().trim_matches(['"', '\''])
        };
        let is = |id| field("ID") == id || field("ID_LIKE").split(' ').any(|like| like == id);
        if is("ubuntu") {
            Self::Ubuntu
        } else if is("debian") && field("VERSION_ID") == "12" {
            Self::Debian12
        } else if is("debian") {
            Self::Debian
        } else if is("fedora") {
            Self::Fedora
        } else {
            Self::Other
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Distro;

    #[test]
    fn derivatives_count_as_their_family() {
        for (text, distro) in [
            ("VERSION_ID=\"12\"\nID=debian\n", Distro::Debian12),
            ("VERSION_ID=\"13\"\nID=debian\n", Distro::Debian),
            ("ID_LIKE=debian\nID=ubuntu\n", Distro::Ubuntu),
            ("ID=rocky\nID_LIKE=\"rhel centos fedora\"\n", Distro::Fedora),
            ("ID=arch\n", Distro::Other),
        ] {
            assert_eq!(Distro::from_os_release(text), distro);
        }
    }
}
