//! Dagster's `ecs/*` tags.

use tagfit_policy::{CapacityProvider, Placement, Refusal};

use super::json::{Node, parse};
use super::{Reader, count, positive, typo_for};
use crate::need::{Bound, Need, Source, Sourced, WHOLE, keep_max};
use crate::selectors::{ecs_clauses, only_narrows};

const KEYS: [&str; 6] = [
    "ecs/cpu",
    "ecs/memory",
    "ecs/ephemeral_storage",
    "ecs/container_overrides",
    "ecs/task_overrides",
    "ecs/run_task_kwargs",
];

pub fn read<'a>(need: &mut Need<'a>, name: &str, text: &str, by: Source<'a>, reader: &Reader) -> Result<(), Refusal> {
    match name {
        "cpu" => cpu(need, text, by),
        "memory" => memory(need, text, by),
        "ephemeral_storage" => disk(need, text, by),
        "container_overrides" => container(need, Node::root(&parse(text, by)?, by), reader),
        "task_overrides" => task(need, Node::root(&parse(text, by)?, by), reader),
        "run_task_kwargs" => run_task(need, Node::root(&parse(text, by)?, by), reader),
        _ => {
            if let Some(meant) = typo_for(&by.tag.to_lowercase(), &KEYS) {
                need.near_misses.push((by, meant));
            }
            Ok(())
        }
    }
}

fn cpu<'a>(need: &mut Need<'a>, text: &str, by: Source<'a>) -> Result<(), Refusal> {
    need.cpu.keep_max(Bound::at_least(positive("ecs-cpu", text, by)?, by));
    need.has_requests = true;
    Ok(())
}

fn memory<'a>(need: &mut Need<'a>, text: &str, by: Source<'a>) -> Result<(), Refusal> {
    need.memory.keep_max(Bound::exactly(positive("mib", text, by)?, by));
    need.has_requests = true;
    Ok(())
}

fn disk<'a>(need: &mut Need<'a>, text: &str, by: Source<'a>) -> Result<(), Refusal> {
    need.disk.keep_max(Bound::exactly(positive("gib", text, by)?, by));
    need.has_requests = true;
    Ok(())
}

fn run_task<'a>(need: &mut Need<'a>, run_task: Node<'_, 'a>, reader: &Reader) -> Result<(), Refusal> {
    run_task.reject_typos(&["overrides", "launchType", "capacityProviderStrategy", "placementConstraints"])?;
    if let Some(overrides) = run_task.get("overrides")? {
        task(need, overrides, reader)?;
    }
    let mut pin = Placement::default();
    for entry in run_task.list("capacityProviderStrategy")? {
        pin.capacity_providers.push(CapacityProvider {
            name: entry.required("capacityProvider")?,
            weight: entry.number_at("weight")?.unwrap_or(0),
            base: entry.number_at("base")?.unwrap_or(0),
        });
    }
    if let [only] = pin.capacity_providers.as_mut_slice() {
        only.weight = only.weight.max(1);
    }
    // Like Dagster's launcher, ignore the launch type if there is a capacity provider strategy.
    if pin.capacity_providers.is_empty() {
        pin.launch_type = run_task.text_at("launchType")?.map(|name| name.to_ascii_uppercase());
    }
    for constraint in run_task.list("placementConstraints")? {
        if constraint.text_at("type")?.as_deref() == Some("distinctInstance") {
            pin.constraints.push("distinctInstance".into());
        } else {
            pin.constraints.push(constraint.required("expression")?);
        }
    }
    if reader.target == "ecs" && pin != Placement::default() {
        pin.pinned = pin.launch_type.is_some()
            || !pin.capacity_providers.is_empty()
            || pin.constraints.iter().any(|constraint| chooses_instances(constraint));
        need.pins.push(Sourced { value: pin, by: run_task.by });
        need.has_requests = true;
    }
    Ok(())
}

fn chooses_instances(constraint: &str) -> bool {
    let narrows = |clause: &str| clause.split([' ', '=', '!']).next().is_some_and(only_narrows);
    let is_compound = constraint.contains(['(', '|']) || constraint.contains(" or ");
    constraint != "distinctInstance" && (is_compound || !ecs_clauses(constraint).into_iter().all(narrows))
}

fn task<'a>(need: &mut Need<'a>, task: Node<'_, 'a>, reader: &Reader) -> Result<(), Refusal> {
    task.reject_typos(&["cpu", "memory", "ephemeralStorage", "containerOverrides"])?;
    let (task_cpu, task_memory) = (task.text_at("cpu")?, task.text_at("memory")?);
    if let Some(text) = &task_cpu {
        cpu(need, text, task.by)?;
    }
    if let Some(text) = &task_memory {
        memory(need, text, task.by)?;
    }
    if let Some(storage) = task.get("ephemeralStorage")? {
        disk(need, &storage.required("sizeInGiB")?, task.by)?;
    }
    for entry in task.list("containerOverrides")? {
        let Some(name) = entry.text_at("name")?.filter(|name| name != reader.container) else {
            container(need, entry, reader)?;
            continue;
        };
        let mut sidecar = Need::default();
        container(&mut sidecar, entry, reader)?;
        // A task-level size already includes the sidecars.
        if task_cpu.is_some() {
            sidecar.cpu = Bound::default();
        }
        if task_memory.is_some() {
            sidecar.memory = Bound::default();
        }
        need.pins.append(&mut sidecar.pins);
        if sidecar.cpu.is_stated() || sidecar.memory.is_stated() || sidecar.gpu.requested_by().is_some() {
            need.sidecars.push((name, sidecar));
            need.has_requests = true;
        }
    }
    Ok(())
}

fn container<'a>(need: &mut Need<'a>, container: Node<'_, 'a>, reader: &Reader) -> Result<(), Refusal> {
    let by = container.by;
    container.reject_typos(&["cpu", "memory", "memoryReservation", "resourceRequirements"])?;
    // On a container, a cpu of 0 is ECS's way to reserve nothing.
    if let Some(text) = container.text_at("cpu")?.filter(|text| text != "0") {
        cpu(need, &text, by)?;
    }
    if let Some(text) = container.text_at("memory")? {
        memory(need, &text, by)?;
    }
    if let Some(text) = container.text_at("memoryReservation")? {
        need.memory.keep_max(Bound::at_least(positive("mib", &text, by)?, by));
        need.has_requests = true;
    }
    for requirement in container.list("resourceRequirements")? {
        device(need, requirement, reader)?;
        need.has_requests = true;
    }
    Ok(())
}

fn device<'a>(need: &mut Need<'a>, requirement: Node<'_, 'a>, reader: &Reader) -> Result<(), Refusal> {
    let by = requirement.by;
    match requirement.required("type")?.to_ascii_lowercase().as_str() {
        "gpu" => {}
        "neurondevice" => need.gpu.vendor = Some(Sourced { value: "aws".into(), by }),
        other => return Err(by.bad(format!("`{other}` is not a kind of device"), "write `GPU` or `NeuronDevice`")),
    }
    if let Some(strategy) = requirement.get("sharingStrategy")? {
        let mps = strategy.get("nvidiaMps")?.ok_or_else(|| by.bad("`sharingStrategy` has no `nvidiaMps`", "add it"))?;
        keep_max(&mut need.gpu.memory, Some(Sourced { value: positive("mib", &mps.required("memory")?, by)?, by }));
        need.gpu.shared = Some(Sourced { value: true, by });
        if reader.target == "ecs" {
            need.pins.push(Sourced { value: Placement { sharing: Some("mps".into()), ..Placement::default() }, by });
        }
        return Ok(());
    }
    let text = requirement.required("value")?;
    let part = text.parse::<f64>().ok().filter(|part| (0.001..1.0).contains(part));
    if let Some(part) = part {
        keep_max(&mut need.gpu.count, Some(Sourced { value: 1, by }));
        need.gpu.fraction = need.gpu.fraction.max(Some((part * f64::from(WHOLE)).ceil() as u32));
    } else if text.eq_ignore_ascii_case("all") {
        need.gpu.ask(1, by);
        need.gpu.all = true;
    } else {
        need.gpu.ask(count(&text, by)?, by);
    }
    Ok(())
}
