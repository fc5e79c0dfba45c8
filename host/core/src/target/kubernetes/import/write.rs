//! Groups of nodes as the text of a site file.

use std::collections::BTreeMap;

use super::node::{Node, NodeKind};
use super::{NodeGroup, has_managed_groups};
use crate::model::quantity::{self, MIB};
use crate::model::text::{counted, unused_name};
use crate::target::kubernetes::labels::{EKS_CAPACITY_TYPE, INSTANCE_TYPE};
use crate::target::kubernetes::presets::Preset;

/// All that comes before the pools.
pub(super) fn settings(preset: Preset, nodes: &[Node]) -> String {
    let mut text = format!("version = 1\ntarget = \"kubernetes\"\n\n[kubernetes]\nplatform = \"{preset}\"\n");
    let is_offered =
        |start: &str| nodes.iter().flat_map(Node::devices).any(|(resource, _)| resource.starts_with(start));
    if is_offered("nvidia.com/mig-") {
        text += "mig_strategy = \"mixed\"\n";
    }
    if is_offered("nvidia.com/gpu.shared") {
        text += "shared_resource = \"nvidia.com/gpu.shared\"\n";
    }
    if has_managed_groups(nodes) && nodes.iter().all(|node| !node.is_spot() || node.label(EKS_CAPACITY_TYPE).is_some())
    {
        text += &format!("spot_label = \"{EKS_CAPACITY_TYPE}=SPOT\"\n");
    }
    text += "\n# Work goes to the first pool that fits. Each size is the least that a node of the pool can allocate; take off\n";
    text + "# what your DaemonSets use. A pool that has no nodes at present is not here.\n"
}

pub(super) fn pools(groups: &BTreeMap<NodeKind, NodeGroup>) -> String {
    let (mut text, mut names) = (String::new(), Vec::new());
    for (kind, group) in groups {
        let stem = kind.labels.values().next().or(kind.accelerator.as_ref()).or(kind.instance_type.as_ref());
        let name = unused_name(stem.map_or("general", String::as_str), |name| names.contains(&name.to_lowercase()));
        names.push(name.to_lowercase());
        text += &format!("\n[[pool]] # {}\n{}", counted(group.count, "node"), pool(name, kind, group));

        let mut nodes = toml::Table::new();
        let labels = selector(kind, groups);
        if !labels.is_empty() {
            nodes.insert("labels".into(), labels.into());
        }
        if !kind.taints.is_empty() {
            nodes.insert("taints".into(), kind.taints.clone().into());
        }
        if !nodes.is_empty() {
            text += &format!("kubernetes = {}\n", toml::Value::Table(nodes));
        }
    }
    text
}

fn pool(name: String, kind: &NodeKind, group: &NodeGroup) -> toml::Table {
    let whole_mebibytes = |bytes: u64| (bytes >= MIB).then(|| quantity::bytes(bytes / MIB * MIB).into());
    let fields: [(&str, Option<toml::Value>); 10] = [
        ("name", Some(name.into())),
        ("cpu", Some(quantity::cpu(group.size.cpu).into())),
        ("memory", whole_mebibytes(group.size.memory)),
        ("disk", whole_mebibytes(group.size.disk)),
        ("arch", (kind.arch != "amd64").then(|| kind.arch.clone().into())),
        ("accelerator", kind.accelerator.clone().map(Into::into)),
        ("gpus", u32::try_from(kind.gpus).ok().filter(|&gpus| gpus > 0).map(Into::into)),
        ("partition", kind.partition.clone().map(Into::into)),
        ("sharing", kind.sharing.map(Into::into)),
        ("spot", kind.spot.then(|| true.into())),
    ];
    fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// The pool's own label, and what tells this kind from the others that have that label.
fn selector(kind: &NodeKind, groups: &BTreeMap<NodeKind, NodeGroup>) -> BTreeMap<String, String> {
    let same_label = || groups.keys().filter(|other| other.labels == kind.labels);
    let mut labels = kind.labels.clone();
    if let Some(name) = &kind.instance_type
        && (labels.is_empty() || same_label().any(|other| other.instance_type != kind.instance_type))
    {
        labels.insert(INSTANCE_TYPE.into(), name.clone());
    }
    if kind.labels.contains_key("karpenter.sh/nodepool") && same_label().any(|other| other.spot != kind.spot) {
        labels.insert("karpenter.sh/capacity-type".into(), if kind.spot { "spot" } else { "on-demand" }.into());
    }
    labels
}
