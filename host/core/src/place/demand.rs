//! What all the containers of a task or pod ask of one machine.

use super::{Cluster, Work};
use crate::model::catalog::{Catalog, DeviceKind, Model};
use crate::model::code::ErrorCode;
use crate::model::error::{Error, Result};
use crate::model::facts::Resources;
use crate::model::quantity::{self, MIB};
use crate::model::spec::{Accelerator, Arch, Partition, Size};

pub(crate) struct Demand<'a> {
    /// By the platform's own sum, before any rounding to a size that it sells.
    pub size: Resources,
    pub arch: Option<Arch>,
    pub devices: Option<Devices<'a>>,
}

/// What one container asks for.
#[derive(Clone, Copy)]
pub(crate) struct ContainerDemand<'a> {
    pub name: &'a str,
    pub size: Size,
    pub accelerator: Option<&'a Accelerator>,
}

pub(crate) struct Devices<'a> {
    /// Each container that asks for a device, the main one first.
    pub users: Vec<(&'a str, &'a Accelerator)>,
    /// The models that all of them accept.
    pub models: Vec<&'a Model>,
    /// Whether the tags name the models. If not, `models` has all that qualify.
    pub has_named_models: bool,
    /// The most that any container asks of one device.
    pub memory: u64,
    pub partition: Option<&'a Partition>,
    /// Whether one device can serve them all.
    pub shared: bool,
}

/// Adds up one number over containers. A container that has none adds nothing.
pub(crate) fn total(containers: &[ContainerDemand], number: impl Fn(Size) -> Option<u64>) -> u64 {
    containers.iter().filter_map(|container| number(container.size)).fold(0, u64::saturating_add)
}

impl<'a> Work<'a> {
    /// The containers that the spec sizes: the main one, then the side containers.
    pub fn decided_containers(self) -> Vec<ContainerDemand<'a>> {
        let spec = self.spec;
        let mut all =
            vec![ContainerDemand { name: self.container, size: spec.size(), accelerator: spec.accelerator.as_ref() }];
        for side in &spec.containers {
            all.push(ContainerDemand { name: &side.name, size: side.size, accelerator: side.accelerator.as_ref() });
        }
        all
    }

    /// Every container that will run. What the spec does not say of a side container, the document does.
    pub fn all_containers(self) -> Vec<ContainerDemand<'a>> {
        let mut all = self.decided_containers();
        let decided = all.len();
        for found in &self.document.containers {
            match all.iter_mut().take(decided).skip(1).find(|side| side.name == found.name) {
                Some(side) => {
                    side.size = side.size.or(found.size);
                    side.accelerator = side.accelerator.or(found.accelerator.as_ref());
                }
                None => {
                    let accelerator = found.accelerator.as_ref();
                    all.push(ContainerDemand { name: &found.name, size: found.size, accelerator });
                }
            }
        }
        all
    }
}

impl<'a> Demand<'a> {
    pub fn new(cluster: &Cluster<'a>, work: Work<'a>) -> Result<Self> {
        let containers = work.all_containers();
        let arch = work.spec.arch.or(work.document.arch);
        let users: Vec<_> = containers.iter().filter_map(|each| Some((each.name, each.accelerator?))).collect();
        let devices = if users.is_empty() { None } else { Some(Devices::new(cluster.catalog, users, arch)?) };
        Ok(Self { size: cluster.scheduler.add_up(&containers, work.document), arch, devices })
    }
}

impl<'a> Devices<'a> {
    fn new(catalog: &'a Catalog, users: Vec<(&'a str, &'a Accelerator)>, arch: Option<Arch>) -> Result<Self> {
        let asks = || users.iter().map(|(_, asked)| *asked);
        let memory = asks().filter_map(|asked| asked.memory).max().unwrap_or(0);
        let first = asks().next().and_then(|asked| asked.partition.as_ref());
        // A node is partitioned one way, and a whole card serves any slice.
        let all_agree = asks().all(|asked| asked.partition.as_ref() == first);
        let partition = if all_agree { first } else { Some(&Partition::Whole) };

        let naming = asks().find(|asked| !asked.models.is_empty());
        let mut models: Vec<&Model> = match naming {
            Some(asked) => asked.models.iter().filter_map(|name| catalog.find_model(name)).collect(),
            None => catalog.models().collect(),
        };
        models.retain(|model| {
            model.memory_bytes >= memory
                && arch.is_none_or(|arch| model.runs_on(arch))
                && asks().all(|asked| accepts(asked, model))
        });
        if models.is_empty() {
            return Err(no_model(&users, arch));
        }
        let shared = asks().all(|asked| asked.shared && asked.count == 1 && !asked.all);
        Ok(Self { has_named_models: naming.is_some(), models, memory, partition, shared, users })
    }

    /// How many devices they take if each container has its own.
    pub fn count(&self) -> u64 {
        self.users.iter().map(|(_, asked)| u64::from(asked.count)).sum()
    }

    /// The MIG profile or TPU topology that is asked for.
    pub fn slice_or_topology(&self) -> Option<&'a Partition> {
        self.partition.filter(|partition| **partition != Partition::Whole)
    }

    pub fn wants_all(&self) -> bool {
        self.users.iter().any(|(_, asked)| asked.all)
    }

    /// The part of a device that a lone container asks for.
    pub fn fraction(&self) -> Option<u32> {
        if let [(_, only)] = self.users[..] { only.fraction } else { None }
    }

    /// Whether not just any GPU will do.
    pub fn is_specific(&self) -> bool {
        self.has_named_models || self.memory > 0 || self.partition.is_some()
    }

    /// Whether the containers' GPU memory fits one card together. One that states none needs something too.
    pub fn fit_one_card(&self, card_memory: u64) -> Result<(), String> {
        let shares = self.users.iter().map(|(_, user)| user.memory.unwrap_or(MIB).next_multiple_of(MIB));
        let together: u64 = shares.sum();
        if together <= card_memory {
            return Ok(());
        }
        let (card, together) = (quantity::bytes(card_memory), quantity::bytes(together));
        Err(format!("has {card} of usable GPU memory a card, and the shares add up to {together}"))
    }
}

/// Whether one container can use this model.
fn accepts(asked: &Accelerator, model: &Model) -> bool {
    if asked.vendor.is_some_and(|vendor| vendor != model.maker) {
        return false;
    }
    if !asked.models.is_empty() && !asked.models.contains(&model.name) {
        return false;
    }
    match &asked.partition {
        // Work that names no model and no vendor means a GPU.
        None | Some(Partition::Whole) => {
            !asked.models.is_empty() || asked.vendor.is_some() || model.is(DeviceKind::Gpu)
        }
        Some(partition) => {
            let is_large_enough = partition.as_slice().is_none_or(|slice| slice.memory >= asked.memory.unwrap_or(0));
            is_large_enough && model.partition(partition.name()).is_some()
        }
    }
}

fn no_model(users: &[(&str, &Accelerator)], arch: Option<Arch>) -> Error {
    let wishes: Vec<_> =
        users.iter().map(|(name, asked)| format!("container `{name}` asks for {}", in_words(asked))).collect();
    let on = arch.map_or(String::new(), |arch| format!(" on {arch}"));
    Error::refused(ErrorCode::NoModel, format!("no known accelerator will do{on}: {}", wishes.join(", and ")))
        .with_help("`tagfit catalog` lists the models")
        .about(&["accelerator", "gpu-memory", "gpu-partition", "arch"])
}

fn in_words(asked: &Accelerator) -> String {
    let mut text = if asked.models.is_empty() { "a GPU".into() } else { format!("`{}`", asked.models.join(",")) };
    if let Some(vendor) = asked.vendor {
        text += &format!(" from {vendor}");
    }
    if let Some(memory) = asked.memory {
        text += &format!(" with {}", quantity::bytes(memory));
    }
    if let Some(partition) = &asked.partition {
        text += &format!(" and the partition `{partition}`");
    }
    text
}
