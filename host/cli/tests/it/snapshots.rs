//! What people read. After a deliberate change, run with `INSTA_UPDATE=always` and review the files in `snapshots/`.

use std::fs;

use insta::assert_snapshot;

use crate::{root, tagfit_in};

/// Runs the commands in a folder with the manual's examples and these files, and returns what a terminal would show.
fn transcript(files: &[(&str, &str)], commands: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    for example in ["ecs.toml", "run.json", "run-task.json"] {
        fs::copy(root().join("docs/examples").join(example), folder.path().join(example)).unwrap();
    }
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut shown = String::new();
    for command in commands {
        let done = tagfit_in(folder.path(), command, "");
        shown += &format!("$ tagfit {command}\n{}", done.out);
        if !done.err.is_empty() {
            shown += &format!("[standard error]\n{}", done.err);
        }
        shown += &format!("[status {}]\n\n", done.status);
    }
    shown
}

#[test]
fn reasons_on_ecs() {
    let commands = [
        "resolve run.json --site ecs.toml",
        "resolve --site ecs.toml --tag hw/cpu=3 --tag hw/disk=50Gi",
        "apply run.json --site ecs.toml --to run-task.json",
    ];
    assert_snapshot!(transcript(&[], &commands));
}

#[test]
fn reasons_on_kubernetes() {
    let site = "default_policy.retry_memory_factor = 2\nprofile.big = { 'hw/memory' = '16Gi' }\ndefaults.cpu = 2";
    let retry = r#"{"run": {"attempt": 2}, "steps": [{"name": "train", "tags": {"hw/profile": "big"}}]}"#;
    let commands = ["resolve run.json", "resolve retry.json --site site.toml", "resolve --tag hw_cpu=2"];
    assert_snapshot!(transcript(&[("site.toml", site), ("retry.json", retry)], &commands));
}

#[test]
fn refusals() {
    let commands = [
        "resolve --tag hw/memory=512m",
        "resolve --tag hw/memroy=4Gi",
        "resolve --tag hw/accelerator=a1000",
        "resolve --site ecs.toml --tag hw/gpu=8",
        "resolve --site ecs.toml --tag hw/accelerator=h100",
        "resolve --site ecs.toml --tag hw/pool=fargat",
        "resolve --target flyte --tag hw/arch=arm64",
        "resolve run.json --step trian",
        "resolve run.json --site misspelled.toml",
    ];
    assert_snapshot!(transcript(&[("misspelled.toml", "[limits]\ngpus = 4\n")], &commands));
}

#[test]
fn test_failures() {
    let cases = r#"[[case]]
name = "passes"
request.steps = [{ name = "a", tags."hw/cpu" = 2 }]
expect.spec.cpu_millis = 2000

[[case]]
name = "a wrong value"
request.steps = [{ name = "a", tags."hw/cpu" = 2 }]
expect.spec.cpu_millis = 4000

[[case]]
name = "a field that should be absent"
request.steps = [{ name = "a", tags."hw/gpu" = 1 }]
absent = ["spec.accelerator"]

[[case]]
name = "an unexpected refusal"
request.steps = [{ name = "a", tags."hw/memory" = "512m" }]
expect.spec.cpu_millis = 1000

[[case]]
name = "a missing refusal"
request.steps = [{ name = "a", tags."hw/cpu" = 2 }]
refused = "limit"
"#;
    let files = [("sizes.test.toml", cases), ("broken.test.toml", "[[case]]\nnmae = 'a'\n")];
    assert_snapshot!(transcript(&files, &["test sizes.test.toml", "test broken.test.toml"]));
}

#[test]
fn diff() {
    let record = |tags: &str| format!("resolve --site old.toml --tag {tags}");
    let folder = tempfile::tempdir().unwrap();
    let old = "limits.cpu = 8\nprofile.big = { 'hw/memory' = '16Gi' }\nrecord.path = 'decisions.jsonl'";
    let new = "limits.gpu = 2\nprofile.big = { 'hw/memory' = '30Gi' }";
    fs::write(folder.path().join("old.toml"), old).unwrap();
    for tags in ["hw/profile=big", "hw/gpu=4", "hw/gpu=1 --tag hw/cpu=3", "hw/cpu=16", "hw/cpu=much"] {
        tagfit_in(folder.path(), &record(tags), "");
    }
    let records = fs::read_to_string(folder.path().join("decisions.jsonl")).unwrap();
    let files = [("old.toml", old), ("new.toml", new), ("decisions.jsonl", &records)];
    let commands = ["diff decisions.jsonl --site new.toml", "diff decisions.jsonl --site old.toml"];
    assert_snapshot!(transcript(&files, &commands));
}
