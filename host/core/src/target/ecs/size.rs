//! A task's cpu and memory, from its containers and from the size that its document gives the task as a whole.
//!
//! A task-level size is a hard limit, and ECS reserves all of it. Without one, ECS reserves each container's `cpu`,
//! and its `memoryReservation` or else its `memory`.

use crate::model::facts::Resources;
use crate::model::quantity::{MIB, from_ecs_units, to_ecs_units};
use crate::model::spec::{Amount, BUILT_IN_CPU, BUILT_IN_MEMORY, SizeSource};
use crate::place::{ContainerDemand, Work, total};

/// Cpu or memory.
#[derive(Clone, Copy)]
pub(super) struct Dimension {
    /// The document's task-level size.
    pub own: Option<u64>,
    /// Where the main container's size comes from.
    pub main: SizeSource,
    /// Whether the decision states it for any container.
    pub is_stated: bool,
    /// What the containers reserve together.
    reserved: u64,
    /// What they may use together, where one with no limit counts with what it reserves.
    pub most: u64,
    /// Where nothing bounds the main container today: what it lacks of the built-in default.
    pub unbounded_by: Option<u64>,
}

impl Dimension {
    pub fn cpu(work: Work) -> Self {
        let (own, main) = (work.document.shared_size.cpu, work.asked.cpu);
        let containers = work.all_containers();
        let is_unbounded = own.is_none() && main != SizeSource::Stated;
        Self {
            own: own.map(|own| own.request),
            main,
            is_stated: main == SizeSource::Stated || work.spec.containers.iter().any(|side| side.size.cpu.is_some()),
            reserved: cpu_of(&containers, |amount| amount.request),
            most: cpu_of(&containers, |amount| amount.most()),
            unbounded_by: is_unbounded.then(|| BUILT_IN_CPU.saturating_sub(work.spec.cpu.request)),
        }
    }

    pub fn memory(work: Work) -> Self {
        let (own, main) = (work.document.shared_size.memory, work.asked.memory);
        let containers = work.all_containers();
        let is_unbounded = work.has_document && own.is_none() && work.spec.memory.limit.is_none();
        Self {
            own: own.map(|own| own.request),
            main,
            is_stated: main == SizeSource::Stated || work.spec.containers.iter().any(|side| side.size.memory.is_some()),
            reserved: memory_of(&containers, |amount| amount.request),
            most: memory_of(&containers, |amount| amount.most()).saturating_add(room_for_sidecars(work)),
            unbounded_by: is_unbounded.then(|| BUILT_IN_MEMORY.saturating_sub(work.spec.memory.request)),
        }
    }

    /// The task-level size, if the task is to have one.
    fn at_task_level(self) -> u64 {
        match self.own {
            Some(own) if !self.is_stated => own,
            Some(own) if self.main != SizeSource::Stated => own.max(self.most),
            _ => self.most,
        }
    }

    /// Fargate demands a task-level size. A container that had no bound gets no less than the built-in default.
    pub fn on_fargate(self) -> u64 {
        self.at_task_level().saturating_add(self.unbounded_by.unwrap_or(0))
    }

    fn on_an_instance(self, work: Work) -> u64 {
        if self.own.is_none() && sees_definition(work) { self.reserved } else { self.at_task_level() }
    }
}

/// What the task's memory has above its containers', if a sidecar with no limit may be using that.
fn room_for_sidecars(work: Work) -> u64 {
    let has_no_limit = |side: &ContainerDemand| side.size.memory.is_none_or(|memory| memory.limit.is_none());
    match work.document.shared_size.memory {
        Some(task) if work.all_containers().iter().skip(1).any(has_no_limit) => {
            task.request.saturating_sub(memory_of(&work.containers_before(), |amount| amount.most()))
        }
        _ => 0,
    }
}

pub(super) fn sees_definition(work: Work) -> bool {
    work.has_document && !work.document.lacks_definition
}

/// What ECS reserves of an instance.
pub(super) fn reserved(work: Work) -> Resources {
    Resources {
        cpu: Dimension::cpu(work).on_an_instance(work),
        memory: Dimension::memory(work).on_an_instance(work),
        disk: total(&work.all_containers(), |size| Some(size.disk?.most())),
    }
}

/// The most that the task may use, where a container with no limit counts with what it reserves.
pub(super) fn limits(work: Work) -> Resources {
    let containers = work.written_containers();
    let or_task_level = |dimension: Dimension, of_containers: u64| {
        if dimension.own.is_some() { dimension.at_task_level() } else { of_containers }
    };
    // A cpu limit is set only as a task-level size, which a definition that has none does not gain.
    let cpu =
        total(&containers, |size| size.cpu.map(|cpu| if sees_definition(work) { cpu.request } else { cpu.most() }));
    Resources {
        cpu: or_task_level(Dimension::cpu(work), cpu),
        memory: or_task_level(Dimension::memory(work), total(&containers, |size| Some(size.memory?.most()))),
        disk: total(&containers, |size| Some(size.disk?.most())),
    }
}

/// ECS counts whole cpu units.
fn cpu_of(containers: &[ContainerDemand], part: fn(Amount) -> u64) -> u64 {
    from_ecs_units(total(containers, |size| Some(to_ecs_units(part(size.cpu?)))))
}

/// ECS counts whole MiB.
fn memory_of(containers: &[ContainerDemand], part: fn(Amount) -> u64) -> u64 {
    total(containers, |size| Some(part(size.memory?).next_multiple_of(MIB)))
}
