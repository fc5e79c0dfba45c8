//! Applying a decision to a pod's containers: sizes, devices, claims and shared memory.

use serde_json::Value;

use super::{CONTAINERS, INIT_CONTAINERS, read};
use crate::input::json::add_missing;
use crate::model::decision::Warning;
use crate::model::devices::is_device;
use crate::model::error::Result;
use crate::model::names::is_label_key;
use crate::model::quantity::{self, CORE};
use crate::model::spec::{Amount, Size};
use crate::place::Allocation;
use crate::target::edit::{
    amount, bad_document, change_list, entries, get, items, missing_container, name, named, named_mut, remove_and_warn,
    removed, set, text,
};
use crate::target::kubernetes::plan::{CLAIM, ContainerPlan, PodPlan, SHM_PATH, SHM_VOLUME};
use crate::target::kubernetes::render::{CPU, MEASURED, MEMORY, Measured, count_json, shm_mount, shm_volume};

const PARTS: [&str; 2] = ["requests", "limits"];

pub(super) fn write(
    pod: &mut Value,
    plan: &PodPlan,
    allocation: &Allocation,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    for planned in &plan.containers {
        // A sidecar stands among the init containers.
        let list = if named(pod, CONTAINERS, &planned.name).is_some() { CONTAINERS } else { INIT_CONTAINERS };
        let container = named_mut(pod, list, &planned.name).ok_or_else(|| missing_container(&planned.name))?;
        check_resource_names(container)?;
        for resource in MEASURED {
            resize(container, planned, resource, warnings)?;
        }
        if planned.has_device {
            remove_other_devices(container, planned, "the tags say what it gets", warnings);
        } else if planned.is_main && allocation.pool.is_some_and(|pool| !pool.has_devices()) {
            let why = "no tag asks for a device, and the pod now runs where there is none";
            remove_other_devices(container, planned, why, warnings);
        }
        write_counted(container, planned);
        replace_claims(container, &["resources", "claims"], &planned.claims_json());
    }
    replace_claims(pod, &["resourceClaims"], &plan.claims.references);
    if let Some(size) = plan.shm {
        write_shared_memory(pod, allocation.work.container, size, warnings);
    }
    write_pod_level(pod, allocation.work.container, warnings)
}

/// The names of the resources that are counted, not measured.
fn counted(container: &Value, part: &str) -> Vec<String> {
    let names = entries(container, &["resources", part]).map(|(name, _)| name);
    names.filter(|name| MEASURED.iter().all(|measured| measured.name != *name)).map(String::from).collect()
}

fn check_resource_names(container: &Value) -> Result<()> {
    for key in PARTS.into_iter().flat_map(|part| counted(container, part)) {
        if !is_label_key(&key) || !(key.contains('/') || key.starts_with("hugepages-")) {
            let name = name(container).unwrap_or_default();
            return Err(bad_document(format!("container `{name}` asks for `{key}`, which is not a resource's name"))
                .with_help("look for a stray space or comma"));
        }
    }
    Ok(())
}

/// Writes only the amounts that differ, so that the rest keep their spelling.
fn resize(
    container: &mut Value,
    planned: &ContainerPlan,
    resource: Measured,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    let Some(new) = (resource.of)(planned.size) else { return Ok(()) };
    // Cpu is written in whole millicores.
    let grain = if resource.name == CPU.name { CORE / 1000 } else { 1 };
    let (request, limit) = (new.request.next_multiple_of(grain), new.limit.map(|limit| limit.next_multiple_of(grain)));
    let (request_path, limit_path) = (["resources", "requests", resource.name], ["resources", "limits", resource.name]);
    let old_limit = amount(container, &limit_path, resource.unit)?;
    let mut old_request = amount(container, &request_path, resource.unit)?;
    if limit == old_limit {
        // A limit with no request is the request too.
        old_request = old_request.or(old_limit);
    }

    for (path, old, new) in [(request_path, old_request, Some(request)), (limit_path, old_limit, limit)] {
        let is_misspelled = text(container, &path).is_some_and(|old| !is_quantity(old));
        if let Some(new) = new
            && (old != Some(new) || is_misspelled)
        {
            set(container, &path, (resource.show)(new).into());
        }
    }
    if let (Some(old), None) = (old_limit, limit) {
        if old < request {
            remove_and_warn(container, &limit_path, "it is below the request", warnings);
        } else if planned.is_main {
            remove_and_warn(container, &limit_path, "the decision has no such limit", warnings);
        }
    }
    Ok(())
}

/// Whether Kubernetes itself would read an amount that tagfit has read.
fn is_quantity(text: &str) -> bool {
    const SUFFIXES: [&str; 16] = ["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let suffix = text.trim_start_matches(|letter: char| letter.is_ascii_digit() || matches!(letter, '+' | '.'));
    let is_exponent = suffix.strip_prefix(['e', 'E']).is_some_and(|power| power.parse::<i32>().is_ok());
    is_exponent || SUFFIXES.contains(&suffix)
}

fn remove_other_devices(container: &mut Value, planned: &ContainerPlan, why: &str, warnings: &mut Vec<Warning>) {
    for part in PARTS {
        for resource in counted(container, part) {
            if is_device(&resource) && planned.counted.iter().all(|(name, _)| *name != resource) {
                remove_and_warn(container, &["resources", part, &resource], why, warnings);
            }
        }
    }
}

/// A limit is enough for these. A request that is there must equal it.
fn write_counted(container: &mut Value, planned: &ContainerPlan) {
    for (resource, count) in &planned.counted {
        set(container, &["resources", "limits", resource], count_json(resource, *count));
        if get(container, &["resources", "requests", resource]).is_some() {
            set(container, &["resources", "requests", resource], count_json(resource, *count));
        }
    }
}

/// Replaces the claims that tagfit wrote before, and keeps the others.
fn replace_claims(holder: &mut Value, path: &[&str], new: &[Value]) {
    change_list(holder, path, |held| {
        held.retain(|old| new.contains(old) || !name(old).is_some_and(|name| name.starts_with(CLAIM)));
        add_missing(held, new);
    });
}

fn write_shared_memory(pod: &mut Value, main: &str, size: u64, warnings: &mut Vec<Warning>) {
    let is_shm = |mount: &Value| text(mount, &["mountPath"]).is_some_and(|path| path.trim_end_matches('/') == SHM_PATH);
    let mounts = named(pod, CONTAINERS, main).map_or(&[][..], |container| items(container, &["volumeMounts"]));
    let mounted = mounts.iter().find(|mount| is_shm(mount)).and_then(name).unwrap_or_default().to_owned();
    if let Some(volume) = named_mut(pod, &["volumes"], &mounted)
        && text(volume, &["emptyDir", "medium"]) == Some("Memory")
    {
        set(volume, &["emptyDir", "sizeLimit"], quantity::bytes(size).into());
        return;
    }
    change_list(pod, &["volumes"], |held| {
        held.retain(|old| name(old) != Some(SHM_VOLUME));
        held.push(shm_volume(size));
    });
    if let Some(container) = named_mut(pod, CONTAINERS, main) {
        change_list(container, &["volumeMounts"], |held| {
            for old in held.extract_if(.., |old| is_shm(old)) {
                removed(warnings, format_args!("the mount {old}"), "`hw/shm` takes its place");
            }
            held.push(shm_mount());
        });
    }
}

/// Kubernetes refuses a pod whose own `resources` are below its containers'.
fn write_pod_level(pod: &mut Value, main: &str, warnings: &mut Vec<Warning>) -> Result<()> {
    if get(pod, &["resources"]).is_none() {
        return Ok(());
    }
    let facts = read::facts(pod, main)?;
    let sizes: Vec<Size> = facts.containers.iter().map(|side| side.size).chain(facts.baseline).collect();
    for resource in [CPU, MEMORY] {
        let amounts: Vec<Amount> = sizes.iter().copied().filter_map(resource.of).collect();
        let requested = amounts.iter().map(|amount| amount.request).fold(0, u64::saturating_add);
        let highest = amounts.iter().map(Amount::most).fold(requested, u64::max);
        for (part, least) in [("requests", requested), ("limits", highest)] {
            let path = ["resources", part, resource.name];
            if amount(pod, &path, resource.unit)?.is_some_and(|stated| stated < least) {
                remove_and_warn(pod, &path, "the pod's containers now need more", warnings);
            }
        }
    }
    Ok(())
}
