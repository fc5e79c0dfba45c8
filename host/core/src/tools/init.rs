//! The text that `tagfit init` starts a site file with.

use std::path::Path;

use crate::input::catalog::built_in;
use crate::input::document::Document;
use crate::input::file::Source;
use crate::model::error::Result;
use crate::model::options::Target;
use crate::site::Site;
use crate::target::Targets;

/// A site for this target, with commented examples of pools.
pub fn example_site(target: Target) -> String {
    format!("version = 1\ntarget = \"{target}\"\n\n{}", Targets::default().format(target).example_pools())
}

/// A site with a pool for each kind of machine in the platform's own list of them.
pub fn site_from_machines(target: Target, machines: &Document) -> Result<String> {
    let text = Targets::default().format(target).import_pools(machines, &built_in()?)?;
    Site::new(&Source::new("the pools of these nodes", &text), Path::new(""))?;
    Ok(text)
}
