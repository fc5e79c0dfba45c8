//! A record's `document`. These structs are the file format, so their fields keep their names and forms.

use serde::{Deserialize, Serialize};

use crate::input::scalar;
use crate::model::facts::{DocumentFacts, Resources};
use crate::model::spec::{Accelerator, Amount, Arch, Container, Partition, Size, Vendor};

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct RecordedDocument {
    baseline: Option<RecordedSize>,
    containers: Vec<RecordedContainer>,
    /// The cpu and memory of the largest init container.
    floor: (u64, u64),
    #[serde(deserialize_with = "scalar::parsed")]
    arch: Option<Arch>,
    bars_fargate: Option<String>,
    fargate: Option<bool>,
    lacks_definition: bool,
}

#[derive(Deserialize, Serialize)]
struct RecordedContainer {
    name: String,
    size: RecordedSize,
    accelerator: Option<RecordedAccelerator>,
    /// Always empty. The first release needs it to read the line.
    #[serde(default)]
    extra: Vec<serde_json::Value>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct RecordedSize {
    cpu: Option<RecordedAmount>,
    memory: Option<RecordedAmount>,
    disk: Option<RecordedAmount>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct RecordedAmount {
    request: u64,
    limit: Option<u64>,
}

#[derive(Clone, Deserialize, Serialize)]
struct RecordedAccelerator {
    models: Vec<String>,
    #[serde(default, deserialize_with = "scalar::parsed")]
    vendor: Option<Vendor>,
    count: u32,
    all: bool,
    memory: Option<u64>,
    partition: Option<String>,
    shared: bool,
    fraction: Option<u32>,
}

impl From<&DocumentFacts> for RecordedDocument {
    fn from(facts: &DocumentFacts) -> Self {
        Self {
            baseline: facts.baseline.map(Into::into),
            containers: facts.containers.iter().map(Into::into).collect(),
            floor: (facts.largest_init_container.cpu, facts.largest_init_container.memory),
            arch: facts.arch,
            bars_fargate: facts.bars_fargate.clone(),
            fargate: facts.fargate,
            lacks_definition: facts.lacks_definition,
        }
    }
}

impl From<&RecordedDocument> for DocumentFacts {
    fn from(recorded: &RecordedDocument) -> Self {
        let (cpu, memory) = recorded.floor;
        Self {
            baseline: recorded.baseline.map(Into::into),
            containers: recorded.containers.iter().map(Into::into).collect(),
            largest_init_container: Resources { cpu, memory, disk: 0 },
            arch: recorded.arch,
            bars_fargate: recorded.bars_fargate.clone(),
            fargate: recorded.fargate,
            lacks_definition: recorded.lacks_definition,
        }
    }
}

impl From<&Container> for RecordedContainer {
    fn from(container: &Container) -> Self {
        let accelerator = container.accelerator.clone().map(Into::into);
        Self { name: container.name.clone(), size: container.size.into(), accelerator, extra: Vec::new() }
    }
}

impl From<&RecordedContainer> for Container {
    fn from(recorded: &RecordedContainer) -> Self {
        let accelerator = recorded.accelerator.clone().map(Into::into);
        Self { name: recorded.name.clone(), size: recorded.size.into(), accelerator, extra: Vec::new() }
    }
}

impl From<Size> for RecordedSize {
    fn from(size: Size) -> Self {
        let record = |Amount { request, limit }| RecordedAmount { request, limit };
        Self { cpu: size.cpu.map(record), memory: size.memory.map(record), disk: size.disk.map(record) }
    }
}

impl From<RecordedSize> for Size {
    fn from(size: RecordedSize) -> Self {
        let read = |RecordedAmount { request, limit }| Amount { request, limit };
        Self { cpu: size.cpu.map(read), memory: size.memory.map(read), disk: size.disk.map(read) }
    }
}

impl From<Accelerator> for RecordedAccelerator {
    fn from(Accelerator { models, vendor, count, all, memory, partition, shared, fraction }: Accelerator) -> Self {
        let partition = partition.map(|partition| partition.to_string());
        Self { models, vendor, count, all, memory, partition, shared, fraction }
    }
}

impl From<RecordedAccelerator> for Accelerator {
    fn from(recorded: RecordedAccelerator) -> Self {
        let RecordedAccelerator { models, vendor, count, all, memory, partition, shared, fraction } = recorded;
        Self {
            models,
            vendor,
            count,
            all,
            memory,
            partition: partition.as_deref().map(Partition::new),
            shared,
            fraction,
        }
    }
}
