//! A retry's memory grows up to the largest size that can be placed, so that work is never refused because it grew.
//!
//! Each trial asks the whole chain, since a site's policy may add to what the default policy has grown.

use crate::input::request::Request;
use crate::model::error::Result;
use crate::model::quantity::MIB;
use crate::policy::Outcome;

/// `ask` puts the request to the policies, with the most that a retry's memory may grow to.
pub(crate) fn ask_within_what_fits(ask: impl Fn(Option<u64>) -> Result<Outcome>, request: &Request) -> Result<Outcome> {
    let grown = ask(None)?;
    if !has_attempts(request) || fits(&grown) {
        return Ok(grown);
    }
    let mut best = ask(Some(0))?;
    if !fits(&best) {
        // Growing is not the cause, so the refusal speaks of the size that the tags state.
        return Ok(best);
    }
    // In mebibytes. `low` fits, and `high` does not.
    let (mut low, mut high) = (0, grown.answer.spec.memory.most().div_ceil(MIB));
    while high - low > 1 {
        let middle = low.midpoint(high);
        match ask(Some(middle * MIB)) {
            Ok(trial) if fits(&trial) => (low, best) = (middle, trial),
            _ => high = middle,
        }
    }
    Ok(best)
}

fn has_attempts(request: &Request) -> bool {
    let fields = &request.fields;
    fields.run.attempt.is_some() || fields.steps.iter().any(|step| step.attempt.is_some())
}

fn fits(Outcome { context, answer, .. }: &Outcome) -> bool {
    let (site, target) = (&context.site, context.target);
    let cluster = site.cluster(target);
    let allocation = site.limits.place_within(&cluster, context.work(answer));
    allocation.and_then(|allocation| site.targets.format(target).render(&allocation)).is_ok()
}
