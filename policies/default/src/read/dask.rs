//! `dagster-dask/resource_requirements`. Dask's resource names are free, so only the customary ones mean hardware.

use tagfit_policy::{MIB, Refusal};

use super::json::{Node, parse};
use super::{count, quantity};
use crate::need::{Bound, Need, Source, Sourced};

pub fn read<'a>(need: &mut Need<'a>, text: &str, by: Source<'a>) -> Result<(), Refusal> {
    let value = parse(text, by)?;
    for entry in Node::root(&value, by).entries()? {
        match entry.name.to_ascii_lowercase().as_str() {
            "gpu" | "gpus" => {
                let text = entry.text()?;
                if text.parse::<f64>().is_ok_and(|part| part > 0.0 && part < 1.0) {
                    need.gpu.shared = Some(Sourced { value: true, by });
                } else {
                    need.gpu.ask(count(&text, by)?, by);
                }
            }
            "cpu" | "cpus" => match quantity("cpu", &entry.text()?, by)? {
                0 => continue,
                cores => need.cpu.keep_max(Bound::at_least(cores, by)),
            },
            "mem" | "memory" => match quantity("kubernetes-bytes", &entry.text()?, by)? {
                // A small number is a token that limits concurrency, not a size.
                ..MIB => continue,
                bytes => need.memory.keep_max(Bound::exactly(bytes, by)),
            },
            _ => continue,
        }
        need.has_requests = true;
    }
    Ok(())
}
