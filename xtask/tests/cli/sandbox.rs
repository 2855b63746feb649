// SPDX-License-Identifier: GPL-2.0
//! A checkout, a host and a Linux source in a temporary folder.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::thread::sleep;
use std::time::Duration;

use tempfile::TempDir;
use xtask::{files, host};

const FAKE_TOOLS: &str =
    "clang ld.lld llvm-ar llvm-nm llvm-objcopy llvm-objdump llvm-readelf llvm-strip rustc \
    rustdoc bindgen flex bison bc perl zstd ccache xz depmod qemu-system-x86_64 sudo apt-get dnf \
    dpkg-query";
const REAL_TOOLS: &str =
    "git make patch tar cat grep sed mkdir rm sleep ln readlink sh mktemp install bash mv sort";
const EMPTY_FILES: &str = "host/lib/libclang.so host/lib/rustlib/src/rust/library/core/src/lib.rs \
    host/include/gelf.h host/include/openssl/evp.h linux/arch/x86/Makefile linux/rust/kernel/lib.rs \
    linux/scripts/Makefile.build linux/virt/Makefile checkout/xtask/Cargo.toml \
    system/var/lib/empty";

const LAYOUT: &str = "copy = [
    { from = 'glue', to = 'mm/ironheap' },
    { from = 'kernel-glue/{layer}/mm', to = 'mm/ironheap/{layer}' },
    { from = 'kernel-glue/{layer}/include', to = 'include' },
    { from = 'rust/{layer}/api', to = 'mm/ironheap/api' },
]";

pub const OUR_FILE: &str = "checkout/glue/ours.c";
pub const PATCH: &str = "checkout/kernel-glue/core/patches/0001-a.patch";
pub const BASE_CONFIG: &str = "checkout/configs/base.config";

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        let bin = sandbox.path("host/bin");
        let fake = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/fixtures/tool.sh");
        // All that is read of busybox is that it is ELF and has no interpreter.
        files::write_with_mode(
            &bin.join("busybox"),
            &[&b"\x7fELF\x02"[..], &[0; 59]].concat(),
            0o755,
        )
        .unwrap();
        for name in FAKE_TOOLS.split(' ') {
            symlink(&fake, bin.join(name)).unwrap();
        }
        for name in REAL_TOOLS.split(' ') {
            symlink(host::which(name).expect(name), bin.join(name)).unwrap();
        }
        for name in EMPTY_FILES.split(' ') {
            sandbox.write(name, "");
        }
        sandbox.write("linux/Makefile", include_str!("fixtures/Makefile"));
        sandbox.write(
            "linux/Kconfig",
            "config NEEDY\n\tbool\n\tdepends on OTHER\n",
        );
        sandbox.write("linux/mm/slub.c", "slub\n");
        sandbox.write(BASE_CONFIG, "CONFIG_RUST=y\n");
        sandbox.layer("stock", "tree = 'pristine'");
        sandbox.layer("ironheap", "tree = 'patched'");
        sandbox.write("checkout/kernel-glue/layout.toml", LAYOUT);
        sandbox.write(OUR_FILE, "ours\n");
        sandbox.write(
            PATCH,
            "Subject: a\n\n--- a/mm/slub.c\n+++ b/mm/slub.c\n@@ -1 +1 @@\n-slub\n+patched\n",
        );
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        files::write(&self.path(name), text).unwrap();
    }

    pub fn remove(&self, name: &str) {
        files::remove(&self.path(name)).unwrap();
    }

    pub fn layer(&self, name: &str, body: &str) {
        self.write(
            &format!("checkout/configs/layers/{name}.toml"),
            &format!("description = ''\n{body}"),
        );
    }

    /// A folder of `kernel-glue` with a patch that changes `mm/NAME.c`, and a layer file for it.
    pub fn kernel_layer(&self, name: &str) {
        let option = format!("IRONHEAP_{}", name.to_uppercase());
        let folder = format!("checkout/kernel-glue/{name}");
        self.write(
            &format!("{folder}/mm/Kconfig"),
            &format!("config {option}\n\tbool \"\"\n"),
        );
        self.write(&format!("linux/mm/{name}.c"), "plain\n");
        let patch = one_line_patch(
            &format!("hook {name}"),
            &format!("mm/{name}.c"),
            "plain",
            name,
        );
        self.write(&format!("{folder}/patches/0001-hook.patch"), &patch);
        self.layer(
            name,
            &format!("tree = 'patched'\nkconfig = 'CONFIG_{option}=y'"),
        );
    }

    pub fn xtask(&self, arguments: &str) -> Command {
        let mut xtask = Command::new(env!("CARGO_BIN_EXE_ironheap"));
        xtask
            .args(arguments.split(' '))
            .current_dir(self.0.path())
            .env_clear();
        xtask
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        for (variable, name) in [
            ("HOME", ""),
            ("PATH", "host/bin"),
            ("DPKG_ROOT", "system"),
            ("CPATH", "host/include"),
            ("LIBCLANG_PATH", "host/lib"),
            ("CARGO_MANIFEST_DIR", "checkout/xtask"),
            ("IRONHEAP_CACHE", "cache"),
            ("IRONHEAP_KERNEL_SRC", "linux"),
        ] {
            xtask.env(variable, self.path(name));
        }
        xtask
    }

    pub fn start(&self, arguments: &str) -> Child {
        self.xtask(arguments).spawn().unwrap()
    }

    /// Builds `profile` and returns what its image holds.
    pub fn image(&self, profile: &str) -> String {
        image_of(self.start(&format!("build-kernel --profile {profile}")))
    }

    /// What make has done since this was last called.
    pub fn take_compiled(&self) -> String {
        let compiled = fs::read_to_string(self.path("compiled")).unwrap_or_default();
        self.remove("compiled");
        compiled.replace('\n', " ").trim().to_owned()
    }

    /// Checks that `xtask arguments` fails and says each of `phrases`.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, phrases: &[&str]) {
        assert_refused(&mut self.xtask(arguments), phrases);
    }
}

pub fn one_line_patch(subject: &str, file: &str, old: &str, new: &str) -> String {
    format!(
        "Subject: [PATCH] {subject}\n\n--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-{old}\n+{new}\n"
    )
}

#[track_caller]
pub fn succeeded(xtask: Child) -> Output {
    let output = xtask.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output
}

#[track_caller]
pub fn image_of(xtask: Child) -> String {
    let stdout = String::from_utf8(succeeded(xtask).stdout).unwrap();
    fs::read_to_string(stdout.lines().last().unwrap()).unwrap()
}

#[track_caller]
pub fn assert_refused(xtask: &mut Command, phrases: &[&str]) {
    let output = xtask.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{stderr}");
    for phrase in phrases {
        assert!(stderr.contains(phrase), "no `{phrase}` in:\n{stderr}");
    }
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    for _ in 0..1500 {
        if condition() {
            return;
        }
        sleep(Duration::from_millis(20));
    }
    panic!("waited for half a minute");
}
