//! MIG profiles and TPU topologies: their spelling, and the models that have them.

use tagfit_policy::{Model, Refusal, host};

use crate::need::Sourced;
use crate::read::suggest;

/// The partition that asks for a whole card.
pub const NONE: &str = "none";

/// The catalog's name for a partition, and the models that have it: those among `named`, or else any.
pub fn look_up(stated: &Sourced<String>, named: Option<&[Model]>) -> Result<(String, Vec<Model>), Refusal> {
    // Asset tags cannot hold a `+`, and Flyte writes `1g_5gb`.
    let normalize = |name: &str| name.replace(['+', '_'], ".");
    let wanted = normalize(&stated.value);
    let candidates = named.map_or_else(host::models, <[Model]>::to_vec);
    let known = || candidates.iter().flat_map(|model| &model.partitions);
    if let Some(name) = known().find(|name| normalize(name) == wanted) {
        return Ok((
            name.clone(),
            candidates.iter().filter(|model| model.partitions.contains(name)).cloned().collect(),
        ));
    }
    let owner = named.map_or("the catalog".into(), |models| format!("`{}`", crate::accelerator::names(models)));
    let help = suggest(&stated.value, known().map(String::as_str))
        .unwrap_or_else(|| "it cannot be partitioned: remove the tag, or name a model that can".into());
    Err(stated.by.bad(format!("{owner} has no partition `{}`", stated.value), help))
}

pub fn is_whole(name: &str) -> bool {
    name == NONE || name == "unpartitioned"
}
