//! The node rules that do not depend on the work's accelerator: its pool, instance types, architecture and spot.

use super::NodeRules;
use crate::model::pool::Pool;
use crate::model::spec::{Arch, Requirement};
use crate::place::Allocation;
use crate::target::kubernetes::Kubernetes;
use crate::target::kubernetes::labels::{ARCH, INSTANCE_TYPE, Label};

pub(super) fn select(kubernetes: &Kubernetes, allocation: &Allocation) -> NodeRules {
    let mut nodes = NodeRules::new(&allocation.work.spec.placement);
    let mut types = allocation.instance_types.clone();
    if let Some(pool) = allocation.pool {
        let marks = kubernetes.nodes_of(pool);
        for Label { key, value } in &marks.labels {
            nodes.select(key, value);
        }
        nodes.tolerate(marks.taints.clone());
        if types.is_empty() && marks.labels.is_empty() {
            types.extend(pool.machines.iter().filter_map(|machine| machine.instance_type.clone()));
        }
        if allocation.demand.devices.is_none() {
            select_without_devices(kubernetes, allocation, pool, &mut nodes);
        }
    }
    nodes.among(INSTANCE_TYPE, types);
    if let Some(arch) = allocation.arch.or_else(|| arch_that_tells_the_pool(kubernetes, allocation)) {
        nodes.select(ARCH, arch.as_str());
    }
    select_spot(kubernetes, allocation, &mut nodes);
    nodes
}

fn select_without_devices(kubernetes: &Kubernetes, allocation: &Allocation, pool: &Pool, nodes: &mut NodeRules) {
    let settings = &kubernetes.settings;
    // Work that names an accelerator pool must get past its taint too.
    for name in pool.machines.iter().filter_map(|machine| machine.accelerator.as_deref()) {
        if let Some(model) = allocation.cluster.catalog.find_model(name) {
            nodes.tolerate(settings.gpu_taints(model.maker));
        }
    }
    if !kubernetes.has_selector(pool) && !pool.has_devices() {
        nodes.require(settings.accelerator_label(), "DoesNotExist", Vec::new());
    }
}

/// The architecture of a pool that has no selector, on a site that has another one too.
fn arch_that_tells_the_pool(kubernetes: &Kubernetes, allocation: &Allocation) -> Option<Arch> {
    let pool = allocation.pool?;
    let arch = pool.machines.first()?.arch?;
    let mut machines = allocation.cluster.pools.iter().flat_map(|pool| &pool.machines);
    if !kubernetes.has_selector(pool) && machines.any(|machine| machine.arch.is_some_and(|other| other != arch)) {
        return Some(arch);
    }
    None
}

fn select_spot(kubernetes: &Kubernetes, allocation: &Allocation, nodes: &mut NodeRules) {
    let (settings, spec) = (&kubernetes.settings, allocation.work.spec);
    let is_on_spot = allocation.pool.map_or(spec.spot, |pool| pool.spot);
    if is_on_spot {
        nodes.tolerate(settings.spot_taints());
    }
    let Some(Label { key, value }) = settings.spot_label() else { return };
    match allocation.pool {
        Some(_) if is_on_spot => nodes.select(&key, &value),
        Some(pool) if !kubernetes.has_labels(pool) => nodes.require(&key, "NotIn", vec![value]),
        Some(_) => {}
        None if spec.placement.pinned => {}
        None if is_on_spot => nodes.preferred.push(Requirement::label(&key, &value)),
        // A taint keeps other work off spot nodes. Where there is none, only the label can.
        None if settings.spot_taints().is_empty() => nodes.require(&key, "NotIn", vec![value]),
        None => {}
    }
}
