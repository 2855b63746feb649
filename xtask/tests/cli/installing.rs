// SPDX-License-Identifier: GPL-2.0
//! Installing packages, but not their services.

use std::fs;
use std::process::Command;

use xtask::files;
use xtask::host::Distro;

use crate::sandbox::{succeeded, Sandbox};

const INSTALLER: &str = include_str!("../../src/host/install-packages.sh");
const UNIT_LINK: &str = "system/etc/systemd/system/multi-user.target.wants/mock-server.service";
const START_LINK: &str = "system/etc/rc2.d/S01mock-server";
/// The calls that a server's package makes. The helpers are the host's, at work in the sandbox.
const POSTINST: &str = "
    update-rc.d mock-server defaults
    if deb-systemd-helper --quiet was-enabled mock-server.service; then
        deb-systemd-helper enable mock-server.service
    fi
    invoke-rc.d mock-server start
    pg_createcluster mock main
    deb-systemd-invoke restart mock-server.service";

#[test]
fn install_shows_its_command_and_runs_it() {
    let sandbox = Sandbox::new();
    sandbox.remove("host/bin/flex");
    if Distro::detect() == Distro::Other {
        return sandbox.refuses("doctor --install", &["install what Debian calls flex"]);
    }
    sandbox.refuses("doctor", &["Add --install", " flex"]);
    let stderr = String::from_utf8(succeeded(sandbox.start("doctor --install")).stderr).unwrap();
    assert!(
        stderr
            .lines()
            .any(|line| line.starts_with("$ ") && line.ends_with(" flex")),
        "{stderr}"
    );
}

#[test]
fn an_old_rustc_gets_a_bindgen_whose_output_it_compiles() {
    let sandbox = Sandbox::new();
    sandbox.write("host/rustc.version", "1.78.0");
    sandbox.refuses("doctor", &["bindgen 0.73.0 is too new", "--version 0.72.1"]);
}

fn is_like_debian() -> bool {
    !matches!(Distro::detect(), Distro::Fedora | Distro::Other)
}

/// A host that lacks a tool, whose package brings a server along.
fn sandbox_with_a_server() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.remove("host/bin/flex");
    sandbox.write("host/postinst", POSTINST);
    sandbox.write(
        "system/lib/systemd/system/mock-server.service",
        "[Install]\nWantedBy=multi-user.target\n",
    );
    sandbox.write(
        "system/etc/init.d/mock-server",
        "### BEGIN INIT INFO\n# Default-Start: 2\n# Default-Stop: 0\n### END INIT INFO\n",
    );
    sandbox
}

/// Runs a line of shell on the sandbox's host, and returns its standard error.
fn shell(sandbox: &Sandbox, line: &str) -> String {
    let xtask = sandbox.xtask("");
    let variables = (xtask.get_envs()).filter_map(|(name, value)| Some((name, value?)));
    let mut sh = Command::new("sh");
    let output = sh.args(["-ec", line]).envs(variables).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{stderr}");
    stderr
}

/// What the package's script does to the links when apt runs it without us.
fn enable_as_apt_would(sandbox: &Sandbox) {
    let (enabling, _) = POSTINST.split_once("invoke-rc.d").unwrap();
    let setting = "export PATH=/usr/sbin:/usr/bin:/sbin:/bin DPKG_MAINTSCRIPT_PACKAGE=server";
    shell(sandbox, &format!("{setting}{enabling}"));
}

fn links(sandbox: &Sandbox) -> [bool; 2] {
    [UNIT_LINK, START_LINK].map(|link| sandbox.path(link).is_symlink())
}

#[test]
fn the_printed_command_leaves_a_server_stopped_and_disabled_for_good() {
    if !is_like_debian() {
        return;
    }
    let sandbox = sandbox_with_a_server();
    let advice = String::from_utf8(sandbox.xtask("doctor").output().unwrap().stderr).unwrap();
    let said = shell(&sandbox, advice.split_once("or run:").unwrap().1);
    for call in [
        "invoke-rc.d mock-server start",
        "pg_createcluster mock main",
        "deb-systemd-invoke restart",
    ] {
        assert!(said.contains(&format!("left out: {call}")), "{said}");
    }
    assert_eq!(links(&sandbox), [false; 2]);
    let kept = files::list(&sandbox.path("system/var/lib")).unwrap();
    let kept: Vec<_> = kept.iter().map(|path| files::name(path)).collect();
    assert_eq!(kept, ["empty", "systemd"]);

    enable_as_apt_would(&sandbox);
    assert_eq!(links(&sandbox), [false; 2], "an upgrade enabled it");
}

#[test]
fn an_installed_server_stays_enabled_and_a_removed_one_does_not_come_back() {
    if !is_like_debian() {
        return;
    }
    for (status, is_enabled) in [("installed", true), ("config-files", false)] {
        let sandbox = sandbox_with_a_server();
        enable_as_apt_would(&sandbox);
        sandbox.write("host/packages", &format!("server {status}\n"));
        succeeded(sandbox.start("doctor --install"));
        assert_eq!(links(&sandbox), [is_enabled; 2], "{status}");
    }
}

#[test]
fn dnf_runs_offline_and_under_a_preset_that_does_not_last() {
    let sandbox = Sandbox::new();
    sandbox.remove("host/bin/flex");
    sandbox.write(
        "host/postinst",
        r#"{ echo "$SYSTEMD_OFFLINE"; cat "$DPKG_ROOT"/run/systemd/*/*.preset; } >"$HOME/seen""#,
    );
    sandbox.write("installer", INSTALLER);
    shell(&sandbox, r#"sh "$HOME/installer" dnf flex"#);
    let seen = fs::read_to_string(sandbox.path("seen")).unwrap();
    assert_eq!(seen, "1\ndisable *\n");
    let presets = files::list(&sandbox.path("system/run/systemd/system-preset")).unwrap();
    assert!(presets.is_empty(), "{presets:?}");
}
