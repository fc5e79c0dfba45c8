//! Runs `*.test.toml` cases against the real components, as `tagfit test` does.
//!
//! ```no_run
//! #[test]
//! fn policy_cases() {
//!     tagfit::harness::assert_passes("policies");
//! }
//! # fn main() {}
//! ```

mod case;
mod expect;
mod report;

use std::path::{Path, PathBuf};

pub use self::report::{Outcome, Report};
use crate::model::code::ErrorCode;
use crate::model::error::{Error, Result};

const SUFFIX: &str = ".test.toml";
const SKIPPED_FOLDERS: [&str; 3] = ["target", "node_modules", "__pycache__"];

/// Runs the cases in these files, and in the `*.test.toml` files under these folders, whose names hold `filter`.
///
/// The error is for a path that cannot be read. A broken case file is a failure in the report.
pub fn run(paths: impl IntoIterator<Item = impl AsRef<Path>>, filter: Option<&str>) -> Result<Report> {
    let mut files = Vec::new();
    for path in paths {
        find_case_files(path.as_ref(), &mut files)?;
    }
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(Report { outcomes: files.iter().flat_map(|file| case::run_file(file, filter)).collect() })
}

/// Panics with the report unless there are cases under `path` and all pass.
#[track_caller]
pub fn assert_passes(path: impl AsRef<Path>) {
    let failure = match run([path], None) {
        Ok(report) => (!report.passed()).then(|| report.to_string()),
        Err(error) => Some(error.to_string()),
    };
    assert!(failure.is_none(), "\n{}", failure.unwrap_or_default());
}

fn find_case_files(path: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let unreadable =
        |error| Error::input(ErrorCode::Unreadable, format!("{}: cannot be read: {error}", path.display()));
    if !path.metadata().map_err(unreadable)?.is_dir() {
        if path.extension().is_none_or(|suffix| suffix != "toml") || path.ends_with("tagfit.toml") {
            return Err(Error::input(ErrorCode::BadCall, format!("{} is not a case file", path.display()))
                .with_help("name a `*.test.toml` file, or a folder"));
        }
        files.push(path.into());
        return Ok(());
    }
    let mut entries: Vec<_> = path.read_dir().and_then(Iterator::collect).map_err(unreadable)?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_folder = entry.file_type().map_err(unreadable)?.is_dir();
        let is_wanted = if is_folder { !SKIPPED_FOLDERS.contains(&name.as_str()) } else { name.ends_with(SUFFIX) };
        if is_wanted && !name.starts_with('.') {
            find_case_files(&entry.path(), files)?;
        }
    }
    Ok(())
}
