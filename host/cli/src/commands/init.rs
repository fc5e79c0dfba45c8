use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use tagfit::{Target, internal};

use crate::input::{self, USUAL_SITE};
use crate::output;

/// Writes a commented site file
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tagfit init --target ecs
  kubectl get nodes -o json | tagfit init --from-nodes")]
pub struct Args {
    /// The file to write, which must not exist; `-` prints it
    #[arg(default_value = USUAL_SITE)]
    file: PathBuf,
    /// `ecs`, `kubernetes` or `flyte`
    #[arg(long, default_value = "kubernetes")]
    target: Target,
    /// Derive the pools from what `kubectl get nodes -o json` prints [default: standard input]
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    from_nodes: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let pools = match &self.from_nodes {
            Some(nodes) => internal::site_from_machines(self.target, &input::document(nodes)?)?,
            None => internal::example_site(self.target),
        };
        let text = format!(
            "# The tagfit site file. `tagfit check` validates it.\n{pools}\n{}",
            include_str!("init/common.toml")
        );
        if input::is_standard_input(&self.file) {
            return output::print(text.trim_end()).map(|()| 0);
        }
        let path = if self.file.is_dir() { self.file.join(USUAL_SITE) } else { self.file };
        let written = std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        if written.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
            bail!("{} exists already; name another file, or `-` to print", path.display());
        }
        written.with_context(|| format!("cannot write {}", path.display()))?;
        output::note(format_args!("wrote {}", path.display()));
        Ok(0)
    }
}
