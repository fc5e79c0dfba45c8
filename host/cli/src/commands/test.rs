use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::output;

/// Runs the cases in *.test.toml files against the real components
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tagfit test budget
  tagfit test --filter 'in dev' --junit report.xml")]
pub struct Args {
    /// Case files, or folders to look for them in
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only the cases whose names hold this text
    #[arg(long, short = 'k', value_name = "TEXT")]
    filter: Option<String>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let report = output::with_compile_notice(|| tagfit::harness::run(&self.paths, self.filter.as_deref()))?;
        match &self.filter {
            Some(filter) if report.outcomes.is_empty() => {
                output::print(format_args!("FAILED: no cases were found whose names hold {filter:?}"))?
            }
            _ => output::print(&report)?,
        }
        let folders: std::collections::BTreeSet<_> =
            report.outcomes.iter().filter_map(|outcome| outcome.file.parent()).collect();
        for folder in folders.into_iter().filter(|folder| crate::languages::is_stale(folder)) {
            output::note(format_args!(
                "warning: {} is older than its source; run `tagfit build`",
                folder.join("policy.wasm").display()
            ));
        }
        if let Some(path) = self.junit {
            std::fs::write(&path, report.junit()).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(if report.passed() { 0 } else { 1 })
    }
}
