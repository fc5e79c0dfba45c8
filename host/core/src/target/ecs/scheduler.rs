//! How ECS adds up, admits and rounds a task.

use super::launch::Launch;
use super::{Ecs, check, fargate};
use crate::model::catalog::Model;
use crate::model::error::Result;
use crate::model::facts::{DocumentFacts, Resources};
use crate::model::pool::{Machine, Pool};
use crate::model::quantity::{MIB, from_ecs_units, to_ecs_units};
use crate::model::spec::{ExtendedResource, Placement, Sharing, Vendor};
use crate::place::{ContainerDemand, Demand, DeviceOffer, Devices, Scheduler, Work, total};

const LEAST_UNITS: u64 = 128;
pub(super) const LEAST_MEMORY: u64 = 6 * MIB;

impl Scheduler for Ecs {
    fn is_container_name(&self, name: &str) -> bool {
        check::is_name(name)
    }

    fn check_placement(&self, placement: &Placement) -> Result<()> {
        check::placement(placement)
    }

    fn is_pinned(&self, placement: &Placement) -> bool {
        placement.pinned || placement.launch_type.is_some() || !placement.capacity_providers.is_empty()
    }

    fn extended_resources<'p>(&self, _: &'p Placement) -> &'p [ExtendedResource] {
        &[]
    }

    fn has_pool(&self, pool: &Pool) -> bool {
        self.launch_of(pool).is_some() || (pool.is_for_any_platform && pool.partition.is_none())
    }

    fn why_unselected(&self, pool: &Pool, _: &[&Pool]) -> Option<String> {
        match self.launch_of(pool) {
            Some(_) => None,
            None => Some("has no `ecs` table, so its tasks launch wherever the document says".into()),
        }
    }

    fn accepts_unknown_instance_type(&self, _: &str) -> bool {
        false
    }

    /// ECS reserves a container's memory limit, and counts in whole units and MiB.
    fn add_up(&self, containers: &[ContainerDemand], _: &DocumentFacts) -> Resources {
        Resources {
            cpu: from_ecs_units(total(containers, |size| Some(to_ecs_units(size.cpu?.request)))),
            memory: total(containers, |size| Some(size.memory?.most().next_multiple_of(MIB))),
            disk: total(containers, |size| Some(size.disk?.most())),
        }
    }

    fn allocatable_cpu(&self, machine: &Machine) -> Option<u64> {
        machine.cpu
    }

    fn admits(&self, pool: &Pool, work: Work, demand: &Demand) -> Result<(), String> {
        if !self.launch_of(pool).is_some_and(Launch::is_fargate) {
            return Ok(());
        }
        fargate::size(work.spec, demand)?;
        if let Some(what) = &work.document.bars_fargate {
            return Err(format!("cannot run a task with {what}"));
        }
        if work.spec.shm.is_some() {
            return Err("cannot set shared memory".into());
        }
        Ok(())
    }

    /// An Auto Scaling group does not scale out for a task that its smallest type cannot hold.
    fn scales_by_smallest_type(&self, pool: &Pool) -> bool {
        matches!(self.launch_of(pool), Some(launch @ Launch::Providers(_)) if !launch.is_fargate())
    }

    fn assigns(&self, pool: &Pool, model: &Model) -> Result<(), String> {
        let may_be_managed = matches!(self.launch_of(pool), None | Some(Launch::ManagedInstances(_)));
        match model.maker {
            Vendor::Nvidia => Ok(()),
            Vendor::Aws if may_be_managed => Ok(()),
            Vendor::Aws => Err("is not Managed Instances, and ECS assigns Neuron devices nowhere else".into()),
            Vendor::Amd | Vendor::Intel | Vendor::Google => {
                Err(format!("has `{}`, which ECS cannot assign", model.name))
            }
        }
    }

    fn assigns_part_of_a_card(&self) -> Result<(), &'static str> {
        Ok(())
    }

    fn has_exclusive_devices(&self, _: &Pool) -> bool {
        true
    }

    fn grant(&self, offer: &DeviceOffer, asked: &Devices) -> Result<Option<Sharing>, String> {
        let may_share = asked.shared && offer.model.maker == Vendor::Nvidia;
        let can_share = match offer.pool.sharing {
            Some(Sharing::Mps) if may_share => asked.fit_one_card(offer.card_memory()),
            Some(Sharing::VisibleDevices) if may_share && offer.machine.has_several_gpus() => {
                Err("has several GPUs, which `visible-devices` would expose".into())
            }
            Some(Sharing::VisibleDevices) if may_share => Ok(()),
            _ => return offer.has_enough_for(asked).map(|()| None),
        };
        offer.shared_or_one_each(can_share, asked)
    }

    fn shares_one_device(&self, _: Sharing) -> bool {
        true
    }

    /// A `NeuronDevice` requirement takes only the value `ALL`.
    fn gives_all_devices(&self, vendor: Vendor) -> bool {
        vendor == Vendor::Aws
    }

    fn can_share_without_a_pool(&self, sharing: Sharing) -> bool {
        matches!(sharing, Sharing::Mps | Sharing::VisibleDevices)
    }

    fn selects_devices_by_label(&self) -> bool {
        false
    }

    fn round(&self, work: Work, demand: &Demand, pool: Option<&Pool>) -> Resources {
        self.fargate_size(work, demand, pool).unwrap_or(Resources {
            cpu: demand.size.cpu.max(from_ecs_units(LEAST_UNITS)),
            memory: demand.size.memory.max(LEAST_MEMORY),
            disk: demand.size.disk,
        })
    }
}

impl Ecs {
    /// Where the decision launches the task: where its pool is, or else where tags or policies say.
    pub(super) fn launch(&self, work: Work, pool: Option<&Pool>) -> Option<Launch> {
        pool.and_then(|pool| self.launch_of(pool)).cloned().or_else(|| Launch::by_hand(&work.spec.placement))
    }

    /// Whether the task runs on Fargate, if anything says.
    pub(super) fn is_on_fargate(&self, work: Work, pool: Option<&Pool>) -> Option<bool> {
        if let Some(launch) = self.launch(work, pool) {
            return Some(launch.is_fargate());
        }
        let has_instances = pool.is_some_and(|pool| pool.machines.iter().any(|each| each.instance_type.is_some()));
        if has_instances { work.document.fargate.or(Some(false)) } else { work.document.fargate }
    }

    /// The task's size on Fargate, if it may run there. A Fargate size is valid on instances too.
    pub(super) fn fargate_size(&self, work: Work, demand: &Demand, pool: Option<&Pool>) -> Option<Resources> {
        let may_be_on_fargate = self.is_on_fargate(work, pool).unwrap_or(work.spec.shm.is_none());
        if may_be_on_fargate { fargate::size(work.spec, demand).ok() } else { None }
    }
}
