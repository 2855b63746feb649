// SPDX-License-Identifier: GPL-2.0
//! Layer files: by path, as people type them, and in contradiction.

use std::path::Path;

use xtask::files;

use crate::sandbox::Sandbox;

fn with_shipped_layers() -> Sandbox {
    let sandbox = Sandbox::new();
    let configs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../configs");
    let copy = sandbox.path("checkout/configs");
    sandbox.remove("checkout/configs/layers");
    for kind in ["layers", "presets"] {
        for file in files::walk(&configs.join(kind)).unwrap() {
            files::copy(&file, &copy.join(file.strip_prefix(&configs).unwrap())).unwrap();
        }
    }
    sandbox
}

#[test]
fn contradictions_name_both_layers() {
    let sandbox = with_shipped_layers();
    sandbox.layer("no_kasan", "kconfig = '# CONFIG_KASAN is not set'");
    for (one, other, why) in [
        ("retpoline", "ibrs", "`spectre_v2=ibrs`"),
        ("mitigations_off", "pti_on", "`pti=on`"),
        ("pti_on", "mitigations_off", "`mitigations=off`"),
        ("ironheap", "randstruct_full", "cannot build Rust"),
        ("ksmap_smap", "temporal_pku", "gives up SMAP"),
        ("ksmap_pks", "ksmap_private", "`ironheap.ksmap_gate=pks`"),
        ("kasan", "temporal", "no shadow memory"),
        ("page_poisoning", "init_on_alloc_free", "when it poisons"),
        ("kasan", "no_kasan", "`CONFIG_KASAN=y`"),
    ] {
        sandbox.refuses(
            &format!("build-kernel --profile {one}+{other}"),
            &[&format!("layer `{one}` contradicts layer `{other}`"), why],
        );
    }
}

#[test]
fn a_layer_may_replace_a_fallback_or_what_it_requires() {
    let sandbox = with_shipped_layers();
    sandbox.layer(
        "mine",
        "requires = ['retpoline']\nboot_args = '''spectre_v2=auto  quiet # pti=off\n# pti=auto'''",
    );
    sandbox.refuses("run --profile pti_on+no_mitigations+mine", &["QEMU failed"]);
    let given = files::read_text(&sandbox.path("host/qemu.arguments")).unwrap();
    let setting = |name| Vec::from_iter(given.split(' ').filter(|word| word.starts_with(name)));
    assert_eq!(setting("pti="), ["pti=on"]);
    assert_eq!(setting("spectre_v2="), ["spectre_v2=auto"]);
    assert_eq!(setting("retbleed="), ["retbleed=off"]);
}

#[test]
fn a_layer_by_path_is_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.toml", "description = ''\nkconfig = 'CONFIG_A=y'");
    sandbox.write(
        "c++/windows.toml",
        "\u{feff}# note\r\n\r\n description = '' \r\nrequires = [' stock ']\r\nkconfig = '''\r\n\r\n  CONFIG_A = y \r\n# why\r\n'''\r\n",
    );
    sandbox.image("stock+plain.toml");
    sandbox.take_compiled();
    sandbox.image("c++/windows.toml");
    assert_eq!(sandbox.take_compiled(), "");
}

#[test]
fn the_studys_traps_are_named_with_the_near_name() {
    let sandbox = Sandbox::new();
    sandbox.write("linux/Kconfig", "config MITIGATION_RETPOLINE\n\tbool\n");
    sandbox.layer("on", "kconfig = '''\nCONFIG_RETPOLINE=y'''");
    sandbox.layer(
        "off",
        "kconfig = '''\nCONFIG_MITIGATION_RETPOLINE=y\nCONFIG_RETPOLINE=n'''",
    );
    for (layer, place) in [("on", "on.toml:3"), ("off", "off.toml:4")] {
        sandbox.refuses(
            &format!("build-kernel --profile {layer}"),
            &[
                place,
                "CONFIG_RETPOLINE",
                "did you mean CONFIG_MITIGATION_RETPOLINE?",
            ],
        );
    }
    sandbox.layer("value", "boot_args = [\n'nopti',\n'spectre_v2=ibrs,eibrs']");
    sandbox.refuses(
        "build-kernel --profile value",
        &[
            "value.toml:4",
            "`spectre_v2=ibrs,eibrs`",
            "mean `spectre_v2=eibrs`",
        ],
    );
}

#[test]
fn a_mistake_in_the_last_profile_is_told_before_any_build() {
    let sandbox = Sandbox::new();
    sandbox.layer("last", "kconfig = 'CONFIG_UNKNOWN=y'");
    sandbox.write(
        "checkout/tests/scorecard/rows.toml",
        "detectors = []\nrow = []",
    );
    sandbox.refuses("scorecard --profiles stock,last", &["CONFIG_UNKNOWN"]);
    assert_eq!(sandbox.take_compiled(), "");
}

#[test]
fn an_endless_file_is_refused_at_once() {
    Sandbox::new().refuses(
        "build-kernel --profile /dev/zero",
        &["over the limit of 4 MiB"],
    );
}

#[test]
fn two_files_cannot_share_a_name() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/stock.toml", "description = 'another'");
    sandbox.refuses(
        "scorecard --profiles stock,mine/stock.toml",
        &["two layers are called `stock`"],
    );
}

#[test]
fn two_groups_cannot_share_a_name() {
    let sandbox = with_shipped_layers();
    sandbox.layer("tests/kfence", "");
    sandbox.refuses(
        "build-kernel --profile stock",
        &[
            "are called `kfence`",
            "linux/kfence.toml",
            "tests/kfence.toml",
        ],
    );
}

#[test]
fn an_unknown_layer_gets_the_near_name_and_each_group() {
    let sandbox = with_shipped_layers();
    sandbox.layer("mine", "");
    sandbox.refuses(
        "build-kernel --profile kfense",
        &[
            "mean `kfence`",
            "\n  mine\n  ironheap/: distro, ",
            "\n  linux/: cfi, ",
            "\n  tests/: debug, ",
        ],
    );
}

/// Only a run whose preset, layers and suites have all opened gets as far as the results.
#[test]
fn a_stored_file_may_name_ours_without_the_group() {
    let sandbox = with_shipped_layers();
    files::rename(&sandbox.path("checkout"), &sandbox.path("c++")).unwrap();
    std::os::unix::fs::symlink("c++", sandbox.path("checkout")).unwrap();
    sandbox.layer("beside", "requires = ['./ksmap.toml', 'lists.toml']");
    sandbox.write(
        "mine/layer.toml",
        "description = ''\ntree = 'layered'\n\
         requires = ['temporal', '../checkout/configs/layers/services.toml']",
    );
    sandbox.write(
        "checkout/configs/suites/s.toml",
        "description = ''\ncommand = ''\n[[boot]]\nrows = ['a']",
    );
    sandbox.write(
        "mine/preset.toml",
        "description = ''\nsuites = ['../checkout/configs/suites/s.toml']\n\
         profiles = ['stock+../c++/configs/layers/pti_on.toml', 'beside', './layer.toml']",
    );
    sandbox.write("out/results.json", "{");
    sandbox.refuses(
        "qemu-bench --preset mine/preset.toml --out out",
        &["results.json is damaged"],
    );

    // Nowhere else is a subfolder searched.
    sandbox.write("mine/group/deep.toml", "description = ''");
    for missing in ["mine/deep.toml", "checkout/configs/layers/deep.toml"] {
        sandbox.refuses(
            &format!("build-kernel --profile {missing}"),
            &[&format!("cannot open the layer {missing}")],
        );
    }
}

#[test]
fn a_damaged_results_file_stops_the_study_and_stays() {
    let sandbox = with_shipped_layers();
    sandbox.write(
        "s.toml",
        "description = ''\ncommand = ''\n[[boot]]\nrows = ['a']",
    );
    sandbox.write("out/results.json", "{\"schema\": 1, \"res");
    sandbox.refuses(
        "qemu-bench --preset study --suites s.toml --out out",
        &["refusing to overwrite", "results.json is damaged"],
    );
    assert!(files::holds(
        &sandbox.path("out/results.json"),
        "{\"schema\": 1, \"res"
    ));
}
