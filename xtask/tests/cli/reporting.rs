// SPDX-License-Identifier: GPL-2.0
//! `report`, on results that are made up here.

use std::path::Path;

use serde_json::{json, Value};
use xtask::files;

use crate::sandbox::{succeeded, Sandbox};

/// Each cell is a profile, a benchmark and its samples.
fn results(host: &str, cells: &[(&str, &str, &[f64])]) -> Value {
    let entries = cells.iter().map(|(profile, benchmark, samples)| {
        json!({"profile": profile, "benchmark": benchmark, "unit": "instructions",
               "better": "lower", "samples": samples})
    });
    json!({"schema": 1, "results": entries.collect::<Vec<_>>(),
           "meta": {"host_cpu": host, "clock": "instructions", "accelerator": "tcg"}})
}

fn sandbox_with(stored: &[&Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (number, results) in (1..).zip(stored) {
        sandbox.write(&format!("{number}/results.json"), &results.to_string());
    }
    sandbox
}

fn printed(sandbox: &Sandbox, arguments: &str) -> String {
    String::from_utf8(succeeded(sandbox.start(arguments)).stdout).unwrap()
}

/// The words of the first line that begins with `label`, after it.
fn line(table: &str, label: &str) -> String {
    let rest = table
        .lines()
        .find_map(|line| line.trim().strip_prefix(label));
    let words = rest.expect(table).split_whitespace();
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn ratios_means_noise_and_instability() {
    let mut stored = results(
        "h",
        &[
            ("stock", "s/less", &[200.0; 3]),
            ("new", "s/less", &[50.0; 3]),
            ("stock", "s/same", &[100.0; 3]),
            ("new", "s/same", &[80.0, 100.0, 120.0]),
            ("stock", "s/control", &[5.0; 3]),
            ("new", "s/control", &[50.0; 3]),
        ],
    );
    stored["meta"]["controls"] = json!(["s/control"]);
    let table = printed(&sandbox_with(&[&stored]), "report 1");
    assert_eq!(line(&table, "less"), "200.0 50.00 0.250 0.250–0.250");
    assert_eq!(line(&table, "same"), "100.0 100.0 1.000~! 0.800–1.200");
    assert_eq!(line(&table, "geometric mean"), "0.500 0.447–0.548");
    assert_eq!(line(&table, "worst"), "same 1.000~!");
}

#[test]
fn the_gate_judges_costs_whichever_way_the_unit_runs() {
    let mut stored = results("h", &[("stock", "s/a", &[100.0]), ("new", "s/a", &[80.0])]);
    printed(&sandbox_with(&[&stored]), "report 1 --fail-above 0.9");
    for entry in stored["results"].as_array_mut().unwrap() {
        entry["better"] = json!("higher");
    }
    let sandbox = sandbox_with(&[&stored]);
    sandbox.refuses("report 1 --fail-above 1.2", &["s/a on new: 1.250"]);
    printed(&sandbox, "report 1 --fail-above 1.25");
}

#[test]
fn a_failed_cell_has_no_figure_spoils_the_mean_and_fails_the_gate() {
    let cells = ["stock", "new"].map(|it| [(it, "s/a", &[1.0][..]), (it, "s/b", &[1.0][..])]);
    let mut stored = results("h", cells.as_flattened());
    stored["results"][2]["problem"] =
        json!({"status": "failed", "reason": "it hung", "log": "x.log"});
    let sandbox = sandbox_with(&[&stored]);
    let table = printed(&sandbox, "report 1");
    assert_eq!(line(&table, "a "), "1.000 failed");
    assert_eq!(line(&table, "geometric mean"), "failed");
    assert!(table.contains("it hung; see x.log"), "{table}");
    sandbox.refuses("report 1 --fail-above 2", &["s/a on new: failed"]);
}

#[test]
fn a_lost_shard_or_figure_fails_the_gate() {
    let mut stored = results(
        "h",
        &[
            ("stock", "s/a", &[1.0]),
            ("stock", "s/b", &[1.0]),
            ("new", "s/a", &[1.0]),
        ],
    );
    stored["meta"]["shard"] = json!("1/3");
    sandbox_with(&[&stored]).refuses(
        "report 1 --fail-above 2",
        &["s/b on new: no figure", "2/3, 3/3"],
    );
}

#[test]
fn each_shard_is_divided_by_its_own_baseline() {
    let one = results("fast", &[("stock", "s/a", &[10.0]), ("x", "s/a", &[20.0])]);
    let two = results(
        "slow",
        &[("stock", "s/a", &[100.0]), ("y", "s/a", &[300.0])],
    );
    let table = printed(&sandbox_with(&[&one, &two]), "report 1 2");
    assert_eq!(line(&table, "a "), "10.00 20.00 2.000 300.0 3.000");
}

#[test]
fn figures_of_different_hosts_or_clocks_are_not_divided() {
    let baseline = results("one", &[("stock", "s/a", &[10.0])]);
    let neighbour = results("one", &[("x", "s/a", &[20.0])]);
    let stranger = results("two", &[("x", "s/a", &[20.0])]);
    let mut timed = neighbour.clone();
    timed["meta"]["clock"] = json!("wall");
    let mut newer = neighbour.clone();
    newer["meta"]["kernel"] = json!("6.12.99");
    let sandbox = sandbox_with(&[&baseline, &neighbour, &stranger, &timed, &newer]);
    sandbox.refuses("report 1 5", &["different kernels or commits"]);
    assert_eq!(
        line(&printed(&sandbox, "report 1 2"), "a "),
        "10.00 20.00 2.000"
    );
    sandbox.refuses("report 1 3", &["different hosts", "one", "two"]);
    sandbox.refuses("report 1 2 3", &["different hosts"]);
    sandbox.refuses("report 1 4", &["different clocks", "instructions", "wall"]);
}

#[test]
fn combined_layers_add_up_or_interact() {
    let figures = [
        ("stock", 100.0, 100.0),
        ("stock+a", 110.0, 110.0),
        ("stock+b", 120.0, 120.0),
        ("stock+b+a", 130.0, 160.0),
    ];
    let figures = figures.map(|(profile, x, y)| (profile, [x], [y]));
    let cells =
        (figures.iter()).flat_map(|(it, x, y)| [(*it, "s/x", &x[..]), (*it, "s/y", &y[..])]);
    let table = printed(
        &sandbox_with(&[&results("h", &cells.collect::<Vec<_>>())]),
        "report 1",
    );
    assert_eq!(line(&table, "s/x"), "they add up 1.100 1.200 1.300 1.300");
    assert_eq!(
        line(&table, "s/y"),
        "they interact: dearer 1.100 1.200 1.300 1.600"
    );
}

#[test]
fn names_stay_text() {
    let (profile, benchmark) = ("=cmd|'x',\"y\"", "<script>/\u{1b}[2J<img src=x>");
    let stored = results(
        "<i>",
        &[("stock", benchmark, &[1.0]), (profile, benchmark, &[2.0])],
    );
    let sandbox = sandbox_with(&[&stored]);
    assert!(!printed(&sandbox, "report 1").contains('\u{1b}'));
    let read = |name| files::read_text(&sandbox.path("1").join(name)).unwrap();
    for name in ["report.html", "report.md", "heatmap.svg"] {
        let text = read(name);
        assert!(text.contains("&lt;script&gt;"), "{name}");
        assert!(
            !["<script", "<img", "<i>"]
                .iter()
                .any(|tag| text.contains(tag)),
            "{name}"
        );
    }
    roxmltree::Document::parse(&read("heatmap.svg")).unwrap();
    assert!(read("report.md").contains("=cmd\\|"));
    assert!(read("report.csv").contains(",\"'=cmd|'x',\"\"y\"\"\","));
}

#[test]
fn a_bad_file_is_named() {
    let sandbox = sandbox_with(&[&json!({"schema": 2}), &json!({"schema": 1, "meta": {}})]);
    sandbox.refuses("report 1", &["1/results.json has schema 2"]);
    sandbox.refuses("report 2", &["2/results.json is damaged", "`results`"]);
    sandbox.refuses("report 3", &["cannot read 3"]);
}

/// The samples are never edited: each stands for what users have stored.
#[test]
fn schema_1_opens_whole() {
    let sandbox = Sandbox::new();
    for name in ["results.json", "scorecard.json"] {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/samples/schema-1")
            .join(name);
        files::copy(&sample, &sandbox.path("old").join(name)).unwrap();
    }
    let table = printed(&sandbox, "report old");
    assert_eq!(
        line(&table, "a "),
        "200.0 250.0 1.250† 1.250–1.250 not in effect"
    );
    assert_eq!(line(&table, "b "), "200.0 failed not in effect");
    assert_eq!(line(&table, "part"), "0 8.000 not in effect");
    assert!(
        table.contains("stock+eibrs: not in effect: `eibrs`: the CPU lacks it"),
        "{table}"
    );
    assert_eq!(line(&table, "Bad frees"), "Free twice harmed* caught");
    let page = files::read_text(&sandbox.path("old/report.html")).unwrap();
    for detail in ["CONFIG_SMP=y", "pti=on", "objects overlap"] {
        assert!(page.contains(detail), "{detail}");
    }
}
