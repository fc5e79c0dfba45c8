//! What ECS would run if the document were left alone. An override wins over the definition.

use serde_json::Value;

use super::{CONSTRAINTS, DEFINITIONS, DEVICES, OVERRIDES};
use crate::input::json::is_empty;
use crate::model::error::Result;
use crate::model::facts::DocumentFacts;
use crate::model::quantity::{MIB, Unit, from_ecs_units, to_ecs_units};
use crate::model::spec::{Accelerator, Amount, Container, Size};
use crate::target::ecs::launch::launches_on_fargate;
use crate::target::edit::{amount, get, items, name, named, text};

/// An override, and under it a definition.
type Layers<'v> = [Option<&'v Value>; 2];

pub(super) fn facts(call: &Value, definition: &Value, main: &str) -> Result<DocumentFacts> {
    let read = |name| container(name, [named(call, OVERRIDES, name), named(definition, DEFINITIONS, name)]);
    let mut seen = std::collections::HashSet::from([main]);
    let mut others = Vec::new();
    for name in items(definition, DEFINITIONS).iter().chain(items(call, OVERRIDES)).filter_map(name) {
        if seen.insert(name) {
            others.push(read(name)?);
        }
    }
    let own = read(main)?;

    let bars_fargate = bars_fargate(definition);
    let has_constraints = !items(call, CONSTRAINTS).is_empty() || !items(definition, CONSTRAINTS).is_empty();
    let mut fargate = launches_on_fargate(call).or(is_for_fargate(definition, call.is_null()));
    if bars_fargate.is_some() || own.accelerator.is_some() || has_constraints {
        fargate.get_or_insert(false);
    }
    Ok(DocumentFacts {
        baseline: Some(left_of_the_task([get(call, &["overrides"]), Some(definition)], &others)?.or(own.size)),
        containers: others,
        lacks_definition: definition.is_null(),
        bars_fargate: bars_fargate.map(Into::into),
        arch: text(definition, &["runtimePlatform", "cpuArchitecture"]).and_then(|arch| arch.parse().ok()),
        fargate,
        ..DocumentFacts::default()
    })
}

/// The main container has what the others leave of the task's own size.
fn left_of_the_task(task: Layers, others: &[Container]) -> Result<Size> {
    let (mut units, mut memory) = (
        topmost(task, &["cpu"], Unit::EcsCpu)?.map_or(0, to_ecs_units),
        topmost(task, &["memory"], Unit::Mib)?.unwrap_or(0),
    );
    for other in others {
        units = units.saturating_sub(other.size.cpu.map_or(0, |cpu| to_ecs_units(cpu.request)));
        memory = memory.saturating_sub(other.size.memory.map_or(0, |memory| memory.request));
    }
    Ok(Size {
        cpu: (units > 0).then(|| Amount::at_least(from_ecs_units(units))),
        memory: (memory > 0).then(|| Amount::exactly(memory)),
        disk: topmost(task, &["ephemeralStorage", "sizeInGiB"], Unit::Gib)?.map(Amount::exactly),
    })
}

/// What `requiresCompatibilities` tells. A call may run a definition for Fargate on instances too.
fn is_for_fargate(definition: &Value, is_alone: bool) -> Option<bool> {
    let kinds = items(definition, &["requiresCompatibilities"]);
    if kinds.is_empty() {
        None
    } else if kinds.iter().all(|kind| kind != "FARGATE") {
        Some(false)
    } else if is_alone && kinds.iter().all(|kind| kind == "FARGATE") {
        Some(true)
    } else {
        None
    }
}

fn bars_fargate(definition: &Value) -> Option<&'static str> {
    let is_set = |value: &Value| value != false && !is_empty(value);
    let any =
        |list: &[&str], path: &[&str]| items(definition, list).iter().any(|item| get(item, path).is_some_and(is_set));
    if text(definition, &["networkMode"]).is_some_and(|mode| mode != "awsvpc") {
        Some("a `networkMode` other than `awsvpc`")
    } else if any(DEFINITIONS, &["privileged"]) {
        Some("a privileged container")
    } else if any(DEFINITIONS, &["linuxParameters", "devices"]) {
        Some("a host device")
    } else if any(&["volumes"], &["host", "sourcePath"]) || any(&["volumes"], &["dockerVolumeConfiguration"]) {
        Some("a host or Docker volume")
    } else {
        None
    }
}

/// The amount in the first layer that has one.
fn topmost(layers: Layers, path: &[&str], unit: Unit) -> Result<Option<u64>> {
    for layer in layers.into_iter().flatten() {
        if let Some(found) = amount(layer, path, unit)? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn container(name: &str, layers: Layers) -> Result<Container> {
    let memory = topmost(layers, &["memory"], Unit::Mib)?.or(topmost(layers, &["memoryReservation"], Unit::Mib)?);
    let cpu = topmost(layers, &["cpu"], Unit::EcsCpu)?;
    let mut requirements = layers.into_iter().flatten().flat_map(|layer| items(layer, DEVICES));
    Ok(Container {
        name: name.into(),
        size: Size { cpu: cpu.map(Amount::at_least), memory: memory.map(Amount::exactly), disk: None },
        accelerator: requirements.find(|requirement| text(requirement, &["type"]) == Some("GPU")).map(gpu),
        extra: Vec::new(),
    })
}

fn gpu(requirement: &Value) -> Accelerator {
    let cap = get(requirement, &["sharingStrategy", "nvidiaMps", "memory"]).and_then(Value::as_u64);
    let count = text(requirement, &["value"]).and_then(|count| count.parse::<u16>().ok()).unwrap_or(1);
    Accelerator {
        memory: cap.map(|cap| cap.min(1 << 30) * MIB),
        shared: cap.is_some(),
        ..Accelerator::any(count.max(1).into())
    }
}
