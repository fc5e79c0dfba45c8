//! Placement where no pool is consulted. Only instance types can be checked then: those that the work names, and
//! those that have its model, on a platform that has no other way to ask for one.

use super::Devices;
use super::matcher::{Fit, Grant, PoolMatcher};
use crate::model::code::ErrorCode;
use crate::model::error::{Error, Result};
use crate::model::pool::{Machine, Pool};
use crate::model::spec::{Sharing, Vendor};

/// The fields that can be the reason that no machine fits.
pub(super) const SIZE_FIELDS: &[&str] = &[
    "cpu",
    "memory",
    "disk",
    "shm",
    "gpu",
    "accelerator",
    "gpu-memory",
    "gpu-partition",
    "arch",
    "pool",
    "instance-type",
];

pub(super) fn without_pools(matcher: PoolMatcher) -> Result<Fit> {
    let devices = matcher.demand.devices.as_ref();
    let has_labels = matcher.cluster.scheduler.selects_devices_by_label();
    let sharing = sharing(&matcher);
    let machines = match devices {
        // A device that only the document asks for is found as it was before.
        Some(asked)
            if matcher.named_types.is_empty()
                && !has_labels
                && matcher.work.asks_for_devices()
                && needs_certain_types(asked) =>
        {
            types_with_model(&matcher, asked)?
        }
        _ => matcher.named_types.to_vec(),
    };
    if machines.iter().all(|machine| machine.cpu.is_none()) {
        // There are no types, or they are another cloud's, so there is nothing to check.
        let fraction = if has_labels { None } else { devices.and_then(Devices::fraction) };
        return Ok(Fit { is_narrowed: !machines.is_empty(), machines, grant: Grant { sharing, fraction } });
    }

    let mut stand_in = Pool { machines, sharing, ..Pool::default() };
    if has_labels {
        // Labels will find a node that is sliced or shared as asked, and such a node offers an unknown number.
        stand_in.partition = devices.and_then(Devices::slice_or_topology).cloned();
        if stand_in.partition.is_some() || sharing.is_some() {
            for machine in &mut stand_in.machines {
                machine.gpus = None;
            }
        }
    }
    let may_upgrade = matcher.cluster.allows_upgrades || has_labels;
    match (PoolMatcher { named_types: &[], may_upgrade, ..matcher }).fit(&stand_in) {
        Ok(fit) => Ok(Fit { is_narrowed: true, ..fit }),
        Err(why) => Err(no_instance_type(&stand_in.machines, &why)),
    }
}

/// The way of sharing that tags or policies ask for, if it can be had.
fn sharing(matcher: &PoolMatcher) -> Option<Sharing> {
    let way = matcher.work.spec.placement.sharing?;
    // A claim is a way to get a whole device too.
    let is_wanted = way == Sharing::Dra || matcher.demand.devices.as_ref().is_some_and(|asked| asked.shared);
    if is_wanted && matcher.cluster.scheduler.can_share_without_a_pool(way) { Some(way) } else { None }
}

/// Whether a plain request for a GPU could get the work the wrong device.
fn needs_certain_types(asked: &Devices) -> bool {
    asked.is_specific() || asked.models.iter().all(|model| model.maker != Vendor::Nvidia)
}

fn types_with_model(matcher: &PoolMatcher, asked: &Devices) -> Result<Vec<Machine>> {
    let mut machines: Vec<_> = matcher.cluster.catalog.instance_types_with(&asked.models).map(Machine::of).collect();
    if asked.fraction().is_none() {
        machines.retain(|machine| machine.fraction.is_none());
    }
    if machines.is_empty() {
        return Err(Error::refused(ErrorCode::NoModel, "no known EC2 instance type has such an accelerator")
            .with_help("name another model, or add a `[[pool]]` that has it")
            .about(&["accelerator", "gpu-memory"]));
    }
    Ok(machines)
}

fn no_instance_type(machines: &[Machine], why: &str) -> Error {
    let subject = match machines {
        [Machine { instance_type: Some(name), .. }] => format!("`{name}`"),
        _ => "EC2".into(),
    };
    Error::refused(ErrorCode::NoInstanceType, format!("{subject} {why}"))
        .with_help("ask for less, or for another model or type; `tagfit catalog --instance-types` lists them")
        .about(SIZE_FIELDS)
}
