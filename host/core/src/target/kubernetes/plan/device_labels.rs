//! The labels and taints by which a pod gets the right model, slice or share, on each kind of cluster.

use super::{NodeRules, uses_claims};
use crate::model::catalog::Model;
use crate::model::code::{ErrorCode, WarningCode};
use crate::model::decision::Warning;
use crate::model::error::{Error, Result};
use crate::model::names::is_label_value;
use crate::model::spec::{Partition, Requirement, Sharing, Vendor};
use crate::place::{Allocation, Devices};
use crate::target::kubernetes::labels::{AMD_MODEL, INSTANCE_TYPE, PRODUCT, TPU_MODEL, TPU_TOPOLOGY, Taint};
use crate::target::kubernetes::presets::Preset;
use crate::target::kubernetes::{Kubernetes, Settings};

const MIG_STRATEGY: &str = "nvidia.com/mig.strategy";

pub(super) fn select(
    kubernetes: &Kubernetes,
    allocation: &Allocation,
    nodes: &mut NodeRules,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    let Some(asked) = &allocation.demand.devices else { return Ok(()) };
    if allocation.pool.is_none() && !allocation.work.asks_for_devices() {
        // The document's own devices are found as they were before.
        return Ok(());
    }
    let settings = &kubernetes.settings;
    let selector = DeviceSelector {
        settings,
        allocation,
        asked,
        pool_has_labels: allocation.pool.is_some_and(|pool| kubernetes.has_labels(pool)),
        nodes_are_selected: allocation.pool.is_some_and(|pool| kubernetes.has_selector(pool))
            || !allocation.instance_types.is_empty(),
    };
    nodes.tolerate(settings.gpu_taints(allocation.vendor()));
    let model_matters = allocation.pool.is_some() || asked.is_specific();
    if settings.preset() == Preset::Flyte {
        if model_matters {
            selector.select_as_flyte_does(nodes);
        }
        return Ok(());
    }
    if model_matters {
        selector.select_model(nodes, warnings)?;
    }
    match (allocation.vendor(), allocation.partition) {
        (Vendor::Google, Some(topology)) => nodes.select(TPU_TOPOLOGY, topology.name()),
        (Vendor::Nvidia, _) => {
            selector.select_slice(nodes);
            selector.select_share(nodes);
        }
        _ => {}
    }
    Ok(())
}

/// The MIG profile that the work gets.
pub(super) fn slice_of<'a>(allocation: &Allocation<'a>) -> Option<&'a str> {
    if let Some(Partition::Slice(profile)) = allocation.partition { Some(profile) } else { None }
}

/// A profile as labels and resource names write it.
pub(super) fn in_label(profile: &str) -> String {
    profile.replace('+', ".")
}

/// Flyte's name for a model. It passes on one that it does not define, so the site's nodes must bear that name.
pub(in crate::target) fn flyte_device(model: &Model) -> String {
    let known = model.labels("flyte").first().or(model.labels("gke").first());
    known.cloned().unwrap_or_else(|| format!("{}-{}", model.vendor, model.name))
}

struct DeviceSelector<'a> {
    settings: &'a Settings,
    allocation: &'a Allocation<'a>,
    asked: &'a Devices<'a>,
    pool_has_labels: bool,
    /// Whether a pool's labels or an instance type already pick the nodes.
    nodes_are_selected: bool,
}

/// The node label that tells the model.
struct ModelLabel {
    key: String,
    /// Which of the catalog's `labels` it takes its values from.
    set: &'static str,
    values: Vec<String>,
}

impl DeviceSelector<'_> {
    fn select_model(&self, nodes: &mut NodeRules, warnings: &mut Vec<Warning>) -> Result<()> {
        let label = self.model_label();
        if !self.needs(&label, nodes) {
            return Ok(());
        }
        let is_nvidia = self.allocation.vendor() == Vendor::Nvidia;
        if label.values.is_empty() && !self.nodes_are_selected {
            let names: Vec<_> = self.allocation.models.iter().map(|model| model.name.as_str()).collect();
            let message = format!("no node label is known for `{}` on {}", names.join(","), self.settings.preset());
            let help = format!("add a `[[pool]]` with its labels, or an `[[accelerator]]` with `labels.{}`", label.set);
            if is_nvidia {
                return Err(Error::refused(ErrorCode::NoLabel, message)
                    .with_help(help)
                    .about(&["accelerator", "gpu-memory"]));
            }
            // Other vendors' resource names already rule out all but a few models.
            let message = format!("{message}, so any of the vendor's devices may be given; {help}");
            warnings.push(Warning::new(WarningCode::Unselected, message));
        }
        if is_nvidia && !self.settings.has_own_accelerator_label() {
            self.tell_namesakes_apart(&label, nodes);
        }
        nodes.among(&label.key, label.values);
        Ok(())
    }

    fn model_label(&self) -> ModelLabel {
        let (preset, own_key) = (self.settings.preset(), self.settings.accelerator_label());
        let from_catalog = |key: &str, set| ModelLabel { key: key.into(), set, values: self.label_values(set) };
        match (self.allocation.vendor(), preset) {
            (Vendor::Google, _) => from_catalog(TPU_MODEL, "gke"),
            (Vendor::Aws, _) if preset.is_aws_karpenter() => {
                from_catalog(&own_key.replace("-gpu-", "-accelerator-"), "karpenter")
            }
            (Vendor::Aws, _) if !self.nodes_are_selected => {
                let types = self.allocation.cluster.catalog.instance_types_with(&self.allocation.models);
                ModelLabel {
                    key: INSTANCE_TYPE.into(),
                    set: "karpenter",
                    values: types.map(|known| known.name.clone()).collect(),
                }
            }
            (_, Preset::Generic) if self.settings.has_own_accelerator_label() => from_catalog(own_key, "generic"),
            (Vendor::Nvidia, Preset::Generic) => {
                ModelLabel { key: own_key.into(), set: "generic", values: self.products() }
            }
            (Vendor::Nvidia, Preset::Gke) => from_catalog(own_key, "gke"),
            (Vendor::Nvidia, Preset::Aks) => from_catalog(own_key, "aks"),
            (Vendor::Nvidia, _) => from_catalog(own_key, "karpenter"),
            (Vendor::Amd, _) => from_catalog(AMD_MODEL, "generic"),
            _ => ModelLabel { key: own_key.into(), set: "generic", values: Vec::new() },
        }
    }

    /// Whether the pod should select by this label, beside what it already has.
    fn needs(&self, label: &ModelLabel, nodes: &NodeRules) -> bool {
        if self.allocation.pool.is_some() && nodes.has_label(&label.key) {
            return false;
        }
        // Only the cloud's own labels are sure to be there, and on a pool that has no nodes yet.
        let is_the_clouds =
            label.set == "gke" || (label.set == "karpenter" && self.settings.preset().is_aws_karpenter());
        // Nodes of one instance type may be sliced or shared differently.
        let is_divided = slice_of(self.allocation).is_some() || self.is_time_shared();
        let tells_the_division = label.set == "generic" && !self.pool_has_labels && is_divided;
        !self.nodes_are_selected || is_the_clouds || tells_the_division
    }

    fn label_values(&self, set: &str) -> Vec<String> {
        let mut values: Vec<String> = Vec::new();
        for value in self.allocation.models.iter().flat_map(|model| model.labels(set)) {
            if !values.contains(value) {
                values.push(value.clone());
            }
        }
        values
    }

    /// Whether the work must be kept off slices and shares by label.
    fn needs_whole_card(&self) -> bool {
        if slice_of(self.allocation).is_some() {
            return false;
        }
        match self.allocation.pool {
            Some(_) => !self.pool_has_labels,
            None => self.asked.partition.is_some() || self.asked.memory > 0,
        }
    }

    fn is_time_shared(&self) -> bool {
        matches!(self.allocation.sharing, Some(Sharing::TimeSlicing | Sharing::Mps))
    }

    /// What feature discovery calls the models, as they are sliced and shared here.
    fn products(&self) -> Vec<String> {
        let mut products = self.label_values("generic");
        let pool_uses_claims = self.allocation.pool.is_some_and(|pool| pool.sharing == Some(Sharing::Dra));
        let names_the_slice =
            !self.settings.has_mixed_mig() && self.settings.partition_label().is_none() && !pool_uses_claims;
        if names_the_slice && let Some(profile) = slice_of(self.allocation) {
            products = products.iter().map(|name| sliced_product(name, profile)).collect();
        }
        if self.is_time_shared() || (self.asked.shared && self.allocation.pool.is_none()) {
            let shared: Vec<_> = products.iter().map(|name| format!("{name}-SHARED")).collect();
            products.extend(shared);
        }
        products.retain(|name| is_label_value(name));
        products
    }

    /// Karpenter and AKS give both sizes of the A100 one name. This keeps the work off the size that it does not accept.
    fn tell_namesakes_apart(&self, label: &ModelLabel, nodes: &mut NodeRules) {
        let (models, set) = (&self.allocation.models, label.set);
        let is_accepted = |other: &Model| models.iter().any(|model| model.name == other.name);
        let has_same_name = |other: &Model| other.labels(set).iter().any(|name| label.values.contains(name));
        let all = self.allocation.cluster.catalog.models();
        let namesakes: Vec<_> = all.filter(|other| !is_accepted(other) && has_same_name(other)).collect();
        if namesakes.is_empty() {
            return;
        }
        if set == "karpenter" {
            self.select_by_gpu_memory(label, &namesakes, nodes);
            return;
        }
        // AKS has no label for the memory, so the larger can be had only where feature discovery runs.
        let is_smaller = |other: &&Model| {
            models.iter().any(|model| other.labels(set) == model.labels(set) && other.memory_bytes < model.memory_bytes)
        };
        if namesakes.iter().any(is_smaller) {
            nodes.among(PRODUCT, self.products());
        } else {
            let products = namesakes.iter().flat_map(|other| other.labels("generic"));
            nodes.require(
                PRODUCT,
                "NotIn",
                products.flat_map(|name| [name.clone(), format!("{name}-SHARED")]).collect(),
            );
        }
    }

    fn select_by_gpu_memory(&self, label: &ModelLabel, namesakes: &[&Model], nodes: &mut NodeRules) {
        let memory_key = label.key.replace("-name", "-memory");
        if let [only] = self.allocation.models[..] {
            nodes.among(&memory_key, only.labels("karpenter_memory").to_vec());
            return;
        }
        // One term serves all the models that their name tells, and each of the others gets a term with its memory.
        let mut told_by_name = Vec::new();
        for model in &self.allocation.models {
            let (names, sizes) = (model.labels(label.set), model.labels("karpenter_memory"));
            let has_namesake =
                namesakes.iter().any(|other| other.labels(label.set).iter().any(|name| names.contains(name)));
            if has_namesake && !sizes.is_empty() {
                let by_name = Requirement::new(&label.key, "In", names.to_vec());
                nodes.alternatives.push(vec![by_name, Requirement::new(&memory_key, "In", sizes.to_vec())]);
            } else {
                told_by_name
                    .extend(names.iter().filter(|name| !told_by_name.contains(*name)).cloned().collect::<Vec<_>>());
            }
        }
        if !told_by_name.is_empty() {
            nodes.alternatives.push(vec![Requirement::new(&label.key, "In", told_by_name)]);
        }
    }

    /// Keeps the pod on nodes with its slice, or off those that have slices.
    fn select_slice(&self, nodes: &mut NodeRules) {
        if uses_claims(self.allocation) {
            return;
        }
        let model_label_tells_slices = self.settings.accelerator_label() == PRODUCT;
        if let Some(profile) = slice_of(self.allocation) {
            if self.settings.has_mixed_mig() {
                if !self.pool_has_labels {
                    nodes.select(MIG_STRATEGY, "mixed");
                }
            } else if let Some(key) = self.settings.partition_label() {
                nodes.select(key, &in_label(profile));
            } else if !self.pool_has_labels && !model_label_tells_slices {
                nodes.among(PRODUCT, self.products());
            }
        } else if self.needs_whole_card() {
            if let Some(key) = self.settings.partition_label() {
                nodes.require(key, "DoesNotExist", Vec::new());
            } else if !model_label_tells_slices || self.nodes_are_selected {
                self.avoid_sliced_products(nodes);
            }
        }
    }

    fn avoid_sliced_products(&self, nodes: &mut NodeRules) {
        let mut sliced = Vec::new();
        for model in &self.allocation.models {
            for product in model.labels("generic") {
                sliced.extend(model.partitions.iter().map(|profile| sliced_product(product, profile)));
            }
        }
        sliced.retain(|name| is_label_value(name));
        if !sliced.is_empty() {
            nodes.require(PRODUCT, "NotIn", sliced);
        }
    }

    /// Keeps the pod on nodes that share as it expects, or off those that share.
    fn select_share(&self, nodes: &mut NodeRules) {
        let is_gke = self.settings.preset() == Preset::Gke;
        let (key, time_slicing) = (self.settings.sharing_label(), if is_gke { "time-sharing" } else { "time-slicing" });
        let must_select = is_gke || !self.pool_has_labels;
        match self.allocation.sharing {
            Some(Sharing::TimeSlicing) if must_select => nodes.select(key, time_slicing),
            Some(Sharing::Mps) if must_select => nodes.select(key, "mps"),
            None if self.needs_whole_card() && !self.asked.shared => {
                nodes.require(key, "NotIn", vec![time_slicing.into(), "mps".into()]);
            }
            _ => {}
        }
    }

    /// The affinity and tolerations of `ApplyGPUNodeSelectors` in Flyte's backend.
    fn select_as_flyte_does(&self, nodes: &mut NodeRules) {
        let (device_key, partition_key) = match self.allocation.vendor() {
            Vendor::Google => (TPU_MODEL, Some(TPU_TOPOLOGY)),
            _ => (self.settings.accelerator_label(), self.settings.partition_label()),
        };
        let devices: Vec<_> = self.allocation.models.iter().map(|model| flyte_device(model)).collect();
        nodes.tolerate(devices.iter().map(|device| Taint::no_schedule(device_key, Some(device))));
        nodes.require(device_key, "In", devices);
        let Some(key) = partition_key else { return };
        if let Some(partition) = self.allocation.partition {
            let size = in_label(partition.name());
            nodes.tolerate([Taint::no_schedule(key, Some(&size))]);
            nodes.require(key, "In", vec![size]);
        } else if self.asked.partition.is_some() || self.needs_whole_card() {
            nodes.require(key, "DoesNotExist", Vec::new());
        }
    }
}

fn sliced_product(product: &str, profile: &str) -> String {
    format!("{product}-MIG-{}", in_label(profile))
}
