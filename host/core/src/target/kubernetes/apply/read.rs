//! What a pod asks for as it stands.

use serde_json::Value;

use super::{CONTAINERS, INIT_CONTAINERS};
use crate::model::error::Result;
use crate::model::facts::DocumentFacts;
use crate::model::quantity::Unit;
use crate::model::spec::{Accelerator, Amount, Container, Size};
use crate::target::edit::{amount, items, name, text};
use crate::target::kubernetes::labels::ARCH;
use crate::target::kubernetes::render::{CPU, DISK, MEMORY, Measured};

pub(super) fn facts(pod: &Value, main: &str) -> Result<DocumentFacts> {
    let arch = text(pod, &["nodeSelector", ARCH]).and_then(|arch| arch.parse().ok());
    let mut facts = DocumentFacts { arch, ..DocumentFacts::default() };
    let (sidecars, inits): (Vec<_>, Vec<_>) =
        items(pod, INIT_CONTAINERS).iter().partition(|init| text(init, &["restartPolicy"]) == Some("Always"));
    for container in items(pod, CONTAINERS).iter().chain(sidecars) {
        let (size, name) = (size(container)?, name(container).unwrap_or_default());
        if name == main {
            facts.baseline = Some(size);
            continue;
        }
        let gpus = amount(container, &["resources", "limits", "nvidia.com/gpu"], Unit::KubernetesBytes)?;
        let accelerator = gpus.map(|count| Accelerator::any(u16::try_from(count).unwrap_or(u16::MAX).into()));
        facts.containers.push(Container { name: name.into(), size, accelerator, extra: Vec::new() });
    }
    for init in inits {
        let (size, largest) = (size(init)?, &mut facts.largest_init_container);
        largest.cpu = largest.cpu.max(size.cpu.unwrap_or_default().request);
        largest.memory = largest.memory.max(size.memory.unwrap_or_default().request);
    }
    Ok(facts)
}

fn size(container: &Value) -> Result<Size> {
    Ok(Size { cpu: measured(container, CPU)?, memory: measured(container, MEMORY)?, disk: measured(container, DISK)? })
}

/// A limit with no request is the request too.
fn measured(container: &Value, Measured { name, unit, .. }: Measured) -> Result<Option<Amount>> {
    let limit = amount(container, &["resources", "limits", name], unit)?;
    let request = amount(container, &["resources", "requests", name], unit)?.or(limit);
    Ok(request.map(|request| Amount { request, limit: limit.filter(|&limit| limit >= request) }))
}
