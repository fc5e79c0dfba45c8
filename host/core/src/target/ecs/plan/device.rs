//! How one ECS container gets its device.

use serde_json::{Value, json};

use crate::model::catalog::{DeviceKind, WHOLE};
use crate::model::code::ErrorCode;
use crate::model::error::{Error, Result};
use crate::model::quantity::MIB;
use crate::model::spec::{Accelerator, Sharing};
use crate::place::{Allocation, ContainerDemand, Devices};

pub(in crate::target::ecs) enum DeviceRequest {
    /// A count, a fraction or `ALL`.
    Gpus(String),
    AllNeurons,
    /// Only a task definition can ask for this.
    MpsShare {
        memory_mib: u64,
    },
    /// It sees the GPU that another container has reserved. Only a task definition can ask for this.
    VisibleDevices,
}

impl DeviceRequest {
    pub(super) fn of(container: ContainerDemand, allocation: &Allocation) -> Result<Option<Self>> {
        let (Some(asked), Some(devices)) = (container.accelerator, &allocation.demand.devices) else { return Ok(None) };
        let is_first_user = devices.users.first().is_some_and(|(first, _)| *first == container.name);
        let is_neuron = allocation.models.iter().any(|model| model.is(DeviceKind::Neuron));
        if devices.users.len() > 1 && (is_neuron || devices.wants_all()) {
            let message = "one container takes all of the instance's devices, so no other can have one";
            return Err(Error::refused(ErrorCode::Conflict, message).about(&["gpu", "accelerator"]));
        }
        Ok(Some(if is_neuron {
            Self::AllNeurons
        } else if allocation.sharing == Some(Sharing::Mps) {
            Self::MpsShare { memory_mib: mps_cap(asked, devices, allocation)? }
        } else if allocation.sharing == Some(Sharing::VisibleDevices) && !is_first_user {
            Self::VisibleDevices
        } else if let Some(part) = allocation.fraction {
            Self::Gpus((f64::from(part) / f64::from(WHOLE)).to_string())
        } else if asked.all {
            Self::Gpus("ALL".into())
        } else {
            Self::Gpus(asked.count.to_string())
        }))
    }

    /// The entry of `resourceRequirements` that an override can carry.
    pub fn in_override(&self) -> Option<Value> {
        match self {
            Self::Gpus(value) => Some(json!({"type": "GPU", "value": value})),
            Self::AllNeurons => Some(json!({"type": "NeuronDevice", "value": "ALL"})),
            Self::MpsShare { .. } | Self::VisibleDevices => None,
        }
    }

    /// The entry that only a definition can carry.
    pub fn in_definition(&self) -> Option<Value> {
        let Self::MpsShare { memory_mib } = self else { return None };
        Some(json!({"type": "GPU", "sharingStrategy": {"nvidiaMps": {"memory": memory_mib}}}))
    }

    /// The agent gives the NVIDIA runtime to each container whose definition has these variables.
    pub fn environment(&self) -> Vec<Value> {
        let Self::VisibleDevices = self else { return Vec::new() };
        vec![
            json!({"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}),
            json!({"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility"}),
        ]
    }
}

/// A container's cap in MiB. Those that state none split what the others leave.
fn mps_cap(asked: &Accelerator, devices: &Devices, allocation: &Allocation) -> Result<u64> {
    if let Some(memory) = asked.memory {
        return Ok(memory.div_ceil(MIB));
    }
    let card = allocation.models.iter().map(|model| model.usable_memory_bytes / MIB).min().unwrap_or(0);
    let stated: Vec<u64> = devices.users.iter().filter_map(|(_, user)| Some(user.memory?.div_ceil(MIB))).collect();
    let mut cap = card.saturating_sub(stated.iter().sum()) / (devices.users.len() - stated.len()).max(1) as u64;
    if let Some(share) = allocation.pool.and_then(|pool| pool.gpu_memory) {
        cap = cap.min(share.div_ceil(MIB));
    }
    if cap == 0 {
        let message = "the stated shares leave no GPU memory for the containers that state none";
        return Err(Error::refused(ErrorCode::Conflict, message).with_help("give each container `hw/gpu-memory`"));
    }
    Ok(cap)
}
