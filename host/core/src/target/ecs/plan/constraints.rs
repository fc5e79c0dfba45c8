//! The placement constraints that keep a task on the right instances.

use serde_json::{Value, json};

use crate::model::code::ErrorCode;
use crate::model::error::{Error, Result};
use crate::model::spec::Arch;
use crate::place::Allocation;
use crate::target::ecs::Ecs;
use crate::target::ecs::check::{LONGEST_EXPRESSION, MOST_CONSTRAINTS};

pub(in crate::target::ecs) const TYPE_ATTRIBUTE: &str = "ecs.instance-type";
pub(in crate::target::ecs) const ARCH_ATTRIBUTE: &str = "ecs.cpu-architecture";

pub(super) fn of(ecs: &Ecs, allocation: &Allocation) -> Result<Vec<String>> {
    let mut expressions = allocation.work.spec.placement.constraints.clone();
    match &instance_types(ecs, allocation)[..] {
        [] => expressions.extend(architecture(allocation)),
        [only] => expressions.push(format!("attribute:{TYPE_ATTRIBUTE} == {only}")),
        several => expressions.push(format!("attribute:{TYPE_ATTRIBUTE} in [{}]", several.join(", "))),
    }
    if expressions.len() > MOST_CONSTRAINTS || expressions.iter().any(|text| text.len() > LONGEST_EXPRESSION) {
        return Err(Error::refused(
            ErrorCode::TooLarge,
            "ECS takes at most 10 placement constraints of 2000 characters each",
        )
        .with_help("name fewer instance types or constraints")
        .about(&["placement", "instance-type"]));
    }
    Ok(expressions)
}

fn instance_types<'a>(ecs: &Ecs, allocation: &'a Allocation) -> Vec<&'a str> {
    let mut types: Vec<&str> = allocation.instance_types.iter().map(String::as_str).collect();
    // Without a capacity provider, a task can land on any instance of the cluster.
    if let Some(pool) = allocation.pool
        && types.is_empty()
        && ecs.launch_of(pool).is_none_or(|launch| launch.providers().is_empty())
    {
        types.extend(pool.machines.iter().filter_map(|machine| machine.instance_type.as_deref()));
    }
    types.sort_unstable();
    types
}

fn architecture(allocation: &Allocation) -> Option<String> {
    let arch = allocation.arch?;
    if allocation.work.spec.placement.constraints.iter().any(|by_hand| by_hand.contains(ARCH_ATTRIBUTE)) {
        return None;
    }
    // The task runs on its document's architecture today, and its definition or its constraints go on saying so.
    if allocation.work.spec.arch.is_none() && allocation.demand.arch.is_some() && allocation.pool.is_none() {
        return None;
    }
    if allocation.pool.is_some_and(|pool| pool.machines.iter().all(|machine| machine.arch == Some(arch))) {
        return None;
    }
    let name = match arch {
        Arch::Arm64 => "arm64",
        Arch::Amd64 => "x86_64",
    };
    Some(format!("attribute:{ARCH_ATTRIBUTE} == {name}"))
}

pub(in crate::target::ecs) fn constraint_json(expression: &str) -> Value {
    if expression == "distinctInstance" {
        json!({"type": expression})
    } else {
        json!({"type": "memberOf", "expression": expression})
    }
}
