//! Steps that share the container at one time: what they need together, and warnings about it.

use tagfit_policy::{Amount, Decision, Request, Weight, host};

use crate::size::Dimension;
use crate::step::Work;

/// Warns where steps that overlap can ask for more than the container has.
pub fn warn_of_size(dimension: &Dimension, amount: Amount, work: &Work, request: &Request, decision: &mut Decision) {
    let weights = dimension.weights(work, |bound| bound.request);
    let size = if dimension.field == "cpu" { amount.request } else { amount.limit.unwrap_or(amount.request) };
    if let Some(together) = total_above(&weights, size, request) {
        let (field, together, size) = (dimension.field, dimension.show(together), dimension.show(size));
        let message = format!(
            "steps that can run at once ask for {together} of {field} together, and the container has {size}; \
             run them one at a time, or tag the run `hw/merge=peak`"
        );
        decision.warn("overlap", message);
    }
}

/// Warns where steps that overlap would contend for a device.
pub fn warn_of_gpus(work: &Work, request: &Request, decision: &mut Decision) {
    let Some(count) = decision.spec.accelerator.as_ref().map(|accelerator| accelerator.count) else { return };
    let mut weights = Vec::new();
    for step in &work.steps {
        if let Some(group) = step.group
            && step.need.gpu.requested_by().is_some()
        {
            let amount = step.need.gpu.count.map_or(1, |count| count.value.max(1)).into();
            weights.push(Weight { group: group.id, amount });
        }
    }
    if let Some(together) = total_above(&weights, count.into(), request) {
        let message = format!(
            "steps that can run at once ask for {together} GPUs together, and the container has {count}; \
             run them one at a time, or give each a container"
        );
        decision.warn("overlap", message);
    }
}

/// Warns if the peak counted a dynamic step once, because the number of its parallel copies is unknown.
pub fn warn_of_dynamic_step(work: &Work, request: &Request, decision: &mut Decision) {
    if request.max_concurrent.is_some() {
        return;
    }
    let sized = work.steps.iter().filter(|step| step.need.cpu.is_stated() || step.need.memory.is_stated());
    if let Some(group) = sized.filter_map(|step| step.group).find(|group| group.dynamic) {
        let step = host::origin_name(group.origin);
        decision.warn("dynamic", format!("{step} is dynamic and was counted once, as `max_concurrent` is not known"));
    }
}

/// What parallel steps can ask for together, if that is more than `size`.
fn total_above(weights: &[Weight], size: u64, request: &Request) -> Option<u64> {
    if weights.is_empty() || !can_overlap(request) {
        return None;
    }
    // The host counts a step of unknown width once. Assume that at least two copies of it run in parallel.
    let two_copies = heaviest_of_unknown_width(weights, request).saturating_mul(2);
    let together = host::overlap(weights).max(two_copies);
    (together > size).then_some(together)
}

/// The most that steps can need at one time, counted no further than `enough`.
pub fn together(weights: &[Weight], enough: u64, request: &Request) -> u64 {
    if weights.is_empty() || !can_overlap(request) {
        return 0;
    }
    // `overlap` is quick and never too high, so the exact search is needed only when it finds too little.
    if heaviest_of_unknown_width(weights, request) > 0 || host::overlap(weights) >= enough {
        return enough;
    }
    host::peak(weights).min(enough)
}

fn can_overlap(request: &Request) -> bool {
    let is_single_step = matches!(request.groups.as_slice(), [group] if group.count == 1 && !group.dynamic);
    !is_single_step && request.max_concurrent != Some(1)
}

/// The weight of the heaviest dynamic step, unless `max_concurrent` says how many copies of one can run.
fn heaviest_of_unknown_width(weights: &[Weight], request: &Request) -> u64 {
    if request.max_concurrent.is_some() {
        return 0;
    }
    let mut dynamic: Vec<u32> = request.groups.iter().filter(|group| group.dynamic).map(|group| group.id).collect();
    dynamic.sort_unstable();
    let is_dynamic = |weight: &&Weight| dynamic.binary_search(&weight.group).is_ok();
    weights.iter().filter(is_dynamic).map(|weight| weight.amount).max().unwrap_or(0)
}
