//! The sizes that Fargate sells.

use crate::model::facts::Resources;
use crate::model::quantity::{self, GIB, MIB, from_ecs_units, to_ecs_units};
use crate::model::spec::Spec;
use crate::place::Demand;

/// The disk that a task has unless it asks for more.
pub(super) const USUAL_DISK: u64 = 20 * GIB;
const LARGEST_DISK: u64 = 200 * GIB;

/// Cpu units, then the least, most and step of memory in MiB. From the ECS and Batch API references and
/// CloudFormation's schema for task definitions.
const SIZES: [(u64, u64, u64, u64); 11] = [
    (256, 512, 1024, 512),
    (256, 2048, 2048, 1),
    (512, 1024, 4096, 1024),
    (1024, 2048, 8192, 1024),
    (2048, 4096, 16384, 1024),
    (4096, 8192, 30720, 1024),
    (8192, 16384, 61440, 4096),
    (16384, 32768, 122_880, 8192),
    (32768, 61440, 61440, 1),
    (32768, 122_880, 122_880, 1),
    (32768, 249_856, 249_856, 1),
];

/// The least size that covers the work, or why Fargate cannot run it.
pub(super) fn size(spec: &Spec, demand: &Demand) -> Result<Resources, String> {
    let Resources { cpu, memory, disk } = demand.size;
    if demand.devices.is_some() {
        return Err("has no accelerator".into());
    }
    if !spec.placement.instance_types.is_empty() || !spec.placement.constraints.is_empty() {
        return Err("has no instance types or placement constraints".into());
    }
    if disk > LARGEST_DISK {
        return Err(format!("offers {} of disk, less than {}", quantity::bytes(LARGEST_DISK), quantity::bytes(disk)));
    }
    let (asked_units, asked_mebibytes) = (to_ecs_units(cpu), memory.div_ceil(MIB));
    for (units, least, most, step) in SIZES {
        if units >= asked_units && most >= asked_mebibytes {
            let mebibytes = least + asked_mebibytes.saturating_sub(least).next_multiple_of(step);
            return Ok(Resources { cpu: from_ecs_units(units), memory: mebibytes * MIB, disk });
        }
    }
    Err(format!("has no size with {} of cpu and {} of memory", quantity::cpu(cpu), quantity::bytes(memory)))
}
