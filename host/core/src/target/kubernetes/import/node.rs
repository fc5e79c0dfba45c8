//! What one node's labels, taints and resources say about it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::catalog::{Catalog, Model};
use crate::model::devices::is_device;
use crate::model::error::Result;
use crate::model::facts::Resources;
use crate::model::quantity::{CORE, MIB, Unit};
use crate::model::spec::Sharing;
use crate::target::edit::{amount, entries, items, text};
use crate::target::kubernetes::Settings;
use crate::target::kubernetes::labels::{
    AMD_MODEL, ARCH, EKS_CAPACITY_TYPE, INSTANCE_TYPE, PRODUCT, TPU_MODEL, TPU_TOPOLOGY,
};
use crate::target::kubernetes::presets::Preset;

/// The labels that name a node's pool, most telling first.
const POOL_LABELS: [&str; 10] = [
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "karpenter.sh/nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "nodepool",
    "node-pool",
    "pool",
];
/// Taints that come and go, and that no work should tolerate.
const PASSING_TAINTS: [&str; 6] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "karpenter.sh/",
    "ToBeDeleted",
    "DeletionCandidate",
    "cloud.google.com/impending",
];
const SYSTEM_TAINTS: [&str; 3] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "CriticalAddonsOnly"];
/// Where neither feature discovery nor the instance type names the model.
const MODEL_LABELS: [&str; 7] = [
    "cloud.google.com/gke-accelerator",
    TPU_MODEL,
    "k8s.amazonaws.com/accelerator",
    AMD_MODEL,
    "karpenter.k8s.aws/instance-gpu-name",
    "eks.amazonaws.com/instance-gpu-name",
    "karpenter.azure.com/sku-gpu-name",
];

/// What nodes must have in common to be one pool. The order of the fields is the order of the pools.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeKind {
    /// The memory of a device, which puts plain nodes first and small cards before large.
    card_memory: u64,
    pub accelerator: Option<String>,
    pub partition: Option<String>,
    pub sharing: Option<&'static str>,
    pub gpus: u64,
    whole_cores: u64,
    /// Tells sizes apart where no instance type does.
    memory_class: u32,
    pub spot: bool,
    pub arch: String,
    pub labels: BTreeMap<String, String>,
    pub instance_type: Option<String>,
    pub taints: Vec<String>,
}

pub(super) struct Node<'a>(pub &'a Value);

impl Node<'_> {
    pub fn name(&self) -> &str {
        text(self.0, &["metadata", "name"]).unwrap_or("?")
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        text(self.0, &["metadata", "labels", key])
    }

    pub fn has_label_that_starts(&self, start: &str) -> bool {
        entries(self.0, &["metadata", "labels"]).any(|(key, _)| key.starts_with(start))
    }

    pub fn is_spot(&self) -> bool {
        let mut spot_labels = Preset::ALL.iter().filter_map(|&preset| Settings::of(preset).spot_label());
        self.label(EKS_CAPACITY_TYPE) == Some("SPOT")
            || self.label("cloud.google.com/gke-preemptible") == Some("true")
            || spot_labels.any(|label| self.label(&label.key) == Some(&label.value))
    }

    fn allocatable(&self, resource: &str, unit: Unit) -> Result<u64> {
        Ok(amount(self.0, &["status", "allocatable", resource], unit)?.unwrap_or(0))
    }

    pub fn size(&self) -> Result<Resources> {
        Ok(Resources {
            cpu: self.allocatable("cpu", Unit::Cpu)?,
            memory: self.allocatable("memory", Unit::KubernetesBytes)?,
            disk: self.allocatable("ephemeral-storage", Unit::KubernetesBytes)?,
        })
    }

    /// The accelerators that it offers, each with its count.
    pub fn devices(&self) -> Vec<(&str, u64)> {
        let mut devices = Vec::new();
        for (resource, _) in entries(self.0, &["status", "allocatable"]) {
            // A Neuron node offers the same chips under three names.
            let is_duplicate = resource.ends_with("neuroncore") || resource.ends_with("neurondevice");
            let count = self.allocatable(resource, Unit::KubernetesBytes).unwrap_or(0);
            if is_device(resource) && !is_duplicate && count > 0 {
                devices.push((resource, count));
            }
        }
        devices
    }

    /// One kind, or with mixed MIG one for each profile. The error says why it is left out.
    pub fn kinds(&self, catalog: &Catalog, settings: &Settings, size: Resources) -> Result<Vec<NodeKind>, String> {
        let plain = self.kind_without_devices(size)?;
        let product = self.label(PRODUCT).unwrap_or_default();
        let devices = self.devices();
        let model = match (self.model(catalog, product), devices.is_empty()) {
            (None, true) => return Ok(vec![plain]),
            (Some(_), true) => return Err("it has an accelerator that it does not offer to pods".into()),
            (None, false) => {
                return Err(format!(
                    "its accelerator {product} is not in the catalog; add an [[accelerator]] and a [[pool]]"
                ));
            }
            (Some(model), false) => model,
        };
        let sharing = self.sharing(settings, product).map(Sharing::as_str);
        let mut kinds = Vec::new();
        for (resource, gpus) in devices {
            let accelerator = Some(model.name.clone());
            let mut kind = NodeKind { card_memory: model.memory_bytes, accelerator, sharing, gpus, ..plain.clone() };
            if let Some(name) = self.partition(settings, product, resource) {
                let known = model
                    .partition(name)
                    .ok_or_else(|| format!("{} has no partition {name} in the catalog", model.name))?;
                kind.card_memory = known.as_slice().map_or(model.memory_bytes, |slice| slice.memory);
                kind.partition = Some(known.to_string());
            }
            kinds.push(kind);
        }
        Ok(kinds)
    }

    fn kind_without_devices(&self, size: Resources) -> Result<NodeKind, String> {
        let taints = self.lasting_taints()?;
        if size.cpu == 0 || size.memory < MIB {
            return Err("it has nothing to allocate".into());
        }
        if self.label("kubernetes.io/os").is_some_and(|system| system != "linux") {
            return Err("it does not run Linux".into());
        }
        if self.label("eks.amazonaws.com/compute-type") == Some("fargate") {
            return Err("a Fargate node serves one pod".into());
        }
        let instance_type = self.label(INSTANCE_TYPE);
        let pool_label = POOL_LABELS.iter().find_map(|&key| Some((key.into(), self.label(key)?.into())));
        Ok(NodeKind {
            whole_cores: size.cpu.div_ceil(CORE),
            // Nodes of one type differ by a few pages, and types by far more than a quarter.
            memory_class: if instance_type.is_some() { 0 } else { ((size.memory as f64).log2() * 3.0).round() as u32 },
            spot: self.is_spot(),
            arch: self.label(ARCH).unwrap_or("amd64").into(),
            labels: BTreeMap::from_iter(pool_label),
            instance_type: instance_type.map(Into::into),
            taints,
            ..NodeKind::default()
        })
    }

    fn lasting_taints(&self) -> Result<Vec<String>, String> {
        let mut taints = Vec::new();
        for taint in items(self.0, &["spec", "taints"]) {
            let [key, value, effect] =
                ["key", "value", "effect"].map(|field| text(taint, &[field]).unwrap_or_default());
            if SYSTEM_TAINTS.contains(&key) {
                return Err("it is for the cluster's own pods".into());
            }
            if !PASSING_TAINTS.iter().any(|start| key.starts_with(start)) {
                taints.push(if value.is_empty() {
                    format!("{key}:{effect}")
                } else {
                    format!("{key}={value}:{effect}")
                });
            }
        }
        taints.sort();
        Ok(taints)
    }

    fn sharing(&self, settings: &Settings, product: &str) -> Option<Sharing> {
        match self.label(settings.sharing_label()).or(self.label("nvidia.com/gpu.sharing-strategy")) {
            Some("mps") => Some(Sharing::Mps),
            Some("time-slicing" | "time-sharing") => Some(Sharing::TimeSlicing),
            _ if product.ends_with("-SHARED") => Some(Sharing::TimeSlicing),
            _ => None,
        }
    }

    /// The MIG profile or TPU topology: from the resource's name, a label or the product's name.
    fn partition<'s>(&'s self, settings: &Settings, product: &'s str, resource: &'s str) -> Option<&'s str> {
        let in_resource = resource.strip_prefix("nvidia.com/mig-").map(|name| name.trim_end_matches(".shared"));
        let in_label = settings.partition_label().and_then(|key| self.label(key)).or(self.label(TPU_TOPOLOGY));
        let in_product = product.trim_end_matches("-SHARED").split_once("-MIG-").map(|(_, profile)| profile);
        in_resource.or(in_label).or(in_product)
    }

    fn model<'c>(&self, catalog: &'c Catalog, product: &str) -> Option<&'c Model> {
        let by_product = product.trim_end_matches("-SHARED").split("-MIG-").next();
        let by_type =
            self.label(INSTANCE_TYPE).and_then(|name| catalog.find_instance_type(name)?.accelerator.as_deref());
        let names = [by_product, by_type].into_iter().chain(MODEL_LABELS.map(|key| self.label(key)));
        names.flatten().find_map(|name| catalog.find_model(name))
    }
}
