//! What a pod takes of a node, by the formula of `resource/helpers.go` in k8s.io/component-helpers.

use super::render::{CPU, DISK, MEMORY, Measured};
use crate::model::facts::Resources;
use crate::model::quantity::CORE;
use crate::model::spec::Amount;
use crate::place::{ContainerDemand, Work, total};

/// What the scheduler must find room for.
pub(super) fn requests(work: Work) -> Resources {
    let of_pod = |resource: Measured| {
        let stated = of_containers(&work.written_containers(), work, resource, request);
        match at_pod_level(work, resource) {
            Some(Amount { request: own @ 1.., .. }) => own,
            // The API server takes a pod's limit for its request only if no container has a request.
            Some(Amount { limit: Some(limit), .. }) if stated == 0 => limit,
            // The built-in default stands in only where the pod has no size of its own.
            _ => of_containers(&work.all_containers(), work, resource, request),
        }
    };
    with_overhead(of_pod, work)
}

/// The most that the pod may use, where a container with no limit counts with its request.
pub(super) fn limits(work: Work) -> Resources {
    let of_pod = |resource: Measured| {
        let own = at_pod_level(work, resource).unwrap_or_default();
        own.limit.unwrap_or_else(|| of_containers(&work.written_containers(), work, resource, most).max(own.request))
    };
    with_overhead(of_pod, work)
}

/// The pod's own request and limit, raised to what its containers now need. A request of 0 stands for none.
pub(super) fn at_pod_level(work: Work, resource: Measured) -> Option<Amount> {
    let own = (resource.of)(work.document.shared_size)?;
    let (before, after) = (work.containers_before(), work.written_containers());
    let requested = of_containers(&after, work, resource, request);
    let largest_limit = after.iter().filter_map(|container| (resource.of)(container.size)?.limit).max().unwrap_or(0);

    // A sidecar with no size lives on what the pod has above the main container, so that room is kept.
    let has_size = |container: &ContainerDemand| (resource.of)(container.size).is_some();
    let is_squeezed = before.first().is_some_and(has_size)
        || (1..=requested).contains(&own.request)
        || own.limit.is_some_and(|limit| limit <= requested);
    let keeps_room = is_squeezed && !after.iter().all(has_size);
    let growth =
        |part| if keeps_room { sum(&after, resource, part).saturating_sub(sum(&before, resource, part)) } else { 0 };
    let request = if own.request == 0 { 0 } else { own.request.saturating_add(growth(request)).max(requested) };
    let limit =
        own.limit.map(|limit| limit.saturating_add(growth(most)).max(requested).max(largest_limit).max(request));
    Some(Amount { request, limit })
}

fn request(amount: Amount) -> u64 {
    amount.request
}

fn most(amount: Amount) -> u64 {
    amount.most()
}

/// The greater of what runs together, and what runs while any one init container does.
fn of_containers(running: &[ContainerDemand], work: Work, resource: Measured, part: fn(Amount) -> u64) -> u64 {
    work.init_phases().iter().map(|phase| sum(phase, resource, part)).fold(sum(running, resource, part), u64::max)
}

fn sum(containers: &[ContainerDemand], resource: Measured, part: fn(Amount) -> u64) -> u64 {
    // Kubernetes counts whole millicores.
    let grain = if resource.name == CPU.name { CORE / 1000 } else { 1 };
    total(containers, |size| Some(part((resource.of)(size)?).next_multiple_of(grain)))
}

fn with_overhead(of_pod: impl Fn(Measured) -> u64, work: Work) -> Resources {
    let overhead = work.document.overhead;
    Resources {
        cpu: of_pod(CPU).saturating_add(overhead.cpu),
        memory: of_pod(MEMORY).saturating_add(overhead.memory),
        disk: of_pod(DISK),
    }
}
