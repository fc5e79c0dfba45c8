//! The layout that docs/architecture.md describes.

use std::path::{Path, PathBuf};

use crate::support::root;

fn source_files(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.into()];
    }
    path.read_dir().unwrap().flat_map(|entry| source_files(&entry.unwrap().path())).collect()
}

/// Each file of the library, with the top-level module that it is in and its text.
fn library() -> Vec<(String, PathBuf, String)> {
    let source = root().join("host/core/src");
    let mut files = Vec::new();
    for path in source_files(&source) {
        let top = path.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
        if top != "lib.rs" && path.extension().unwrap() == "rs" {
            files.push((top.trim_end_matches(".rs").into(), path.clone(), std::fs::read_to_string(&path).unwrap()));
        }
    }
    files
}

#[test]
fn each_module_uses_only_those_above_it_in_the_manual() {
    let manual = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = manual.split("| Module | Holds |").nth(1).unwrap().split("\n\n").next().unwrap();
    let order: Vec<_> = table.lines().filter_map(|row| row.split('`').nth(1)).collect();
    for (module, path, text) in library() {
        let position =
            order.iter().position(|name| *name == module).unwrap_or_else(|| panic!("`{module}` is not listed"));
        for rest in text.split("crate::").skip(1) {
            let used = rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap();
            assert!(order[..=position].contains(&used), "{} uses `crate::{used}`", path.display());
        }
    }
}

#[test]
fn only_the_target_module_compares_targets() {
    for (module, path, text) in library() {
        for line in text.lines().filter(|line| line.contains("Target::")) {
            let compares = ["== Target::", "!= Target::", "matches!("].iter().any(|sign| line.contains(sign));
            let is_match_arm = line.trim_start().starts_with("Target::") && line.contains("=>");
            assert!(module == "target" || !(compares || is_match_arm), "{}: {line}", path.display());
        }
    }
}
