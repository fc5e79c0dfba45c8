//! All that ECS is told for one allocation. `resolve` prints it, and `apply` writes it into a document.

mod constraints;
mod device;

pub(super) use self::constraints::{ARCH_ATTRIBUTE, TYPE_ATTRIBUTE, constraint_json};
pub(super) use self::device::DeviceRequest;
use super::launch::Launch;
use super::scheduler::LEAST_MEMORY;
use super::{Ecs, fargate};
use crate::model::code::{ErrorCode, WarningCode};
use crate::model::decision::Warning;
use crate::model::error::{Error, Result};
use crate::model::facts::Resources;
use crate::model::quantity::{self, GIB, MIB, to_ecs_units};
use crate::model::spec::{Arch, Sharing};
use crate::place::Allocation;

const MOST_UNITS: u64 = 196_608;

pub(super) struct TaskPlan {
    pub launch: Option<Launch>,
    /// Whether the task runs on Fargate, if anything says.
    pub on_fargate: Option<bool>,
    /// `memberOf` expressions, or `distinctInstance`.
    pub constraints: Vec<String>,
    pub cpu_units: u64,
    pub memory_mib: u64,
    /// Where Fargate's usual disk is too small.
    pub storage_gib: Option<u64>,
    pub arch: Option<Arch>,
    /// The main one first.
    pub containers: Vec<ContainerPlan>,
    pub warnings: Vec<Warning>,
}

pub(super) struct ContainerPlan {
    pub name: String,
    pub cpu_units: Option<u64>,
    pub memory_mib: Option<u64>,
    pub shm_mib: Option<u64>,
    pub device: Option<DeviceRequest>,
}

impl TaskPlan {
    pub fn new(ecs: &Ecs, allocation: &Allocation) -> Result<Self> {
        let Allocation { work, ref demand, pool, size, .. } = *allocation;
        let on_fargate = ecs.is_on_fargate(work, pool);
        if let (Some(true), Err(why)) = (on_fargate, fargate::size(work.spec, demand)) {
            return Err(not_on_fargate(allocation, &why));
        }
        let (cpu_units, memory_mib) = in_ecs_units(size);
        if cpu_units > MOST_UNITS || memory_mib > i32::MAX as u64 {
            let message = format!("ECS has no task of {cpu_units} cpu units and {memory_mib} MiB");
            return Err(Error::refused(ErrorCode::TooLarge, message)
                .with_help("a task has at most 192 cores")
                .about(&["cpu", "memory"]));
        }
        let is_fargate_size = ecs.fargate_size(work, demand, pool).is_some();
        let needs_storage = is_fargate_size && size.disk > fargate::USUAL_DISK;
        let plan = Self {
            containers: containers(allocation, is_fargate_size)?,
            constraints: if is_fargate_size { Vec::new() } else { constraints::of(ecs, allocation)? },
            launch: ecs.launch(work, pool),
            on_fargate,
            cpu_units,
            memory_mib,
            storage_gib: needs_storage.then(|| size.disk.div_ceil(GIB)),
            arch: allocation.arch,
            warnings: warnings(allocation, is_fargate_size),
        };
        if work.document.lacks_definition {
            plan.check_call_is_enough(allocation)?;
        }
        Ok(plan)
    }

    pub fn container(&self, name: &str) -> Option<&ContainerPlan> {
        self.containers.iter().find(|container| container.name == name)
    }

    /// Whether it is on Fargate, or nothing keeps it off.
    pub fn may_be_on_fargate(&self) -> bool {
        let has_device = self.containers.first().is_some_and(|main| main.device.is_some());
        self.on_fargate.unwrap_or(!has_device && self.constraints.is_empty())
    }

    /// Refuses work that cannot run without what only a task definition can carry.
    fn check_call_is_enough(&self, allocation: &Allocation) -> Result<()> {
        let users = allocation.demand.devices.as_ref().map_or(0, |devices| devices.users.len());
        // Off Fargate, the instances settle the architecture.
        let (what, field) = if self.may_be_on_fargate() && self.arch == Some(Arch::Arm64) {
            ("ask Fargate for the architecture arm64", "arch")
        } else if users > 1 && matches!(allocation.sharing, Some(Sharing::Mps | Sharing::VisibleDevices)) {
            ("make containers share a GPU", "gpu-shared")
        } else {
            return Ok(());
        };
        Err(Error::refused(ErrorCode::NeedsDefinition, format!("RunTask arguments cannot {what}"))
            .with_help("apply to the task definition too: give `{\"run_task\": …, \"task_definition\": …}`")
            .about(&[field]))
    }
}

/// Cpu units and MiB.
fn in_ecs_units(size: Resources) -> (u64, u64) {
    (to_ecs_units(size.cpu), size.memory.div_ceil(MIB))
}

fn containers(allocation: &Allocation, is_fargate_size: bool) -> Result<Vec<ContainerPlan>> {
    let (given, asked) = (in_ecs_units(allocation.size), in_ecs_units(allocation.demand.size));
    let mut plans = Vec::new();
    for container in allocation.work.decided_containers() {
        let name = container.name;
        let is_main = name == allocation.work.container;
        // The main container gets what rounding adds to the task.
        let (more_units, more_mib) = if is_main { (given.0 - asked.0, given.1 - asked.1) } else { (0, 0) };
        let memory_mib = container.size.memory.map(|memory| memory.most().div_ceil(MIB) + more_mib);
        if memory_mib.is_some_and(|mebibytes| mebibytes < LEAST_MEMORY / MIB) {
            let message = format!("ECS gives container `{name}` no less than 6Mi of memory");
            return Err(Error::refused(ErrorCode::TooSmall, message));
        }
        let shm = if is_main && !is_fargate_size { allocation.work.spec.shm } else { None };
        plans.push(ContainerPlan {
            name: name.into(),
            cpu_units: container.size.cpu.map(|cpu| to_ecs_units(cpu.request) + more_units),
            memory_mib,
            shm_mib: shm.map(|shm| shm.div_ceil(MIB)),
            device: DeviceRequest::of(container, allocation)?,
        });
    }
    Ok(plans)
}

fn warnings(allocation: &Allocation, is_fargate_size: bool) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if allocation.work.spec.shm.is_some() && is_fargate_size {
        let message = "the task launches on Fargate, which cannot set shared memory";
        warnings.push(Warning::new(WarningCode::Dropped, message));
    }
    let (given, asked) = (in_ecs_units(allocation.size), in_ecs_units(allocation.demand.size));
    if given != asked {
        let why = if is_fargate_size { "the least Fargate size that covers them" } else { "the least that ECS takes" };
        let message = format!("{} cpu units and {} MiB become {} and {}, {why}", asked.0, asked.1, given.0, given.1);
        warnings.push(Warning::new(WarningCode::Rounded, message));
    }
    let disk = allocation.size.disk;
    let disk_was_checked = allocation.pool.is_some_and(|pool| pool.machines.iter().all(|each| each.disk.is_some()));
    if disk > 0 && !is_fargate_size && !disk_was_checked {
        let message =
            format!("ECS sizes a disk only on Fargate, so the instance must have {} free", quantity::bytes(disk));
        warnings.push(Warning::new(WarningCode::Dropped, message));
    }
    warnings
}

fn not_on_fargate(allocation: &Allocation, why: &str) -> Error {
    let machines = if allocation.demand.devices.is_some() { "GPU instances" } else { "EC2 instances" };
    Error::refused(ErrorCode::NotOnFargate, format!("the task launches on Fargate, which {why}"))
        .with_help(format!(
            "add a `[[pool]]` of {machines} with `instance_types` and `ecs.capacity_provider`, and pin no tag to Fargate"
        ))
        .about(&["gpu", "disk", "instance-type", "placement", "cpu", "memory"])
}
