//! Cpu, memory and disk: the max over the steps, with fallbacks, retries and peaks.

use tagfit_policy::{Amount, BASELINE, DEFAULTS, Decision, MIB, Weight, host};

use crate::need::{Bound, Need, Source, Sourced};
use crate::step::{Step, Work};

/// One of cpu, memory and disk.
pub struct Dimension {
    pub field: &'static str,
    /// Picks this dimension out of a need.
    pub of: for<'a, 'b> fn(&'b Need<'a>) -> &'b Bound<'a>,
    /// The launcher's own size.
    pub baseline: Option<Amount>,
    /// The site's default.
    pub default: Option<Amount>,
    /// How it grows on a retry.
    pub growth: Option<Growth>,
    /// Whether overlapping steps add up.
    pub peak: bool,
}

#[derive(Clone, Copy)]
pub struct Growth {
    pub factor: f64,
    pub ceiling: u64,
}

impl Dimension {
    /// The amount that covers every step. Adds its reasons to the decision.
    pub fn merge(&self, work: &Work, decision: &mut Decision) -> Option<Amount> {
        let (most, before_retries) = self.largest(work);
        let (mut request, mut limit) = (most.request?, most.limit);
        let mut note = None;
        if let Some(before) = before_retries.request.filter(|before| before.value < request.value) {
            note = Some(format!("raised from {} for a retry", self.show(before.value)));
            decision.untouched = false;
        }
        if self.peak {
            let requests = self.weights(work, |bound| bound.request);
            let peak = host::peak(&requests);
            if peak > request.value {
                let heaviest = work.steps.iter().filter_map(|step| self.of_step(step).request).rev();
                let by = heaviest.max_by_key(|stated| stated.value).map_or(request.by, |stated| stated.by);
                (request, note) = (Sourced { value: peak, by }, Some("with the steps that can overlap it".into()));
            }
            if let Some(limit) = &mut limit {
                let limits = self.weights(work, |bound| bound.limit.or(bound.request));
                let peak = if limits == requests { peak } else { host::peak(&limits) };
                if peak > limit.value {
                    *limit = Sourced { value: peak.max(request.value), by: request.by };
                }
            }
        }
        if let Some(low) = limit.take_if(|limit| limit.value < request.value)
            && !low.by.tag.is_empty()
        {
            let (field, low_value, value) = (self.field, self.show(low.value), self.show(request.value));
            let message = format!("the {field} limit of {low_value} from {} is below the request of {value}", low.by);
            decision.warn("limit-dropped", message);
        }
        decision.reasons.push(request.by.reason(self.field, note));
        if let Some(limit) = limit.filter(|limit| limit.value != request.value || self.field == "cpu") {
            decision.reasons.push(limit.by.reason(&format!("{}-limit", self.field), None));
        }
        Some(Amount { request: request.value, limit: limit.map(|limit| limit.value) })
    }

    /// The largest request and limit of any step, and the same without growth for retries (empty if there is none).
    fn largest<'a>(&self, work: &Work<'a>) -> (Bound<'a>, Bound<'a>) {
        let run = self.with_request(*(self.of)(&work.run));
        let (mut most, mut before_retries) = (Bound::default(), Bound::default());
        for step in &work.steps {
            let mut bound = self.with_request(*(self.of)(&step.need));
            bound.keep_max(run);
            if !bound.is_stated() {
                bound = untagged_bound(self.baseline, BASELINE)
                    .or(untagged_bound(self.default, DEFAULTS))
                    .unwrap_or_default();
            } else if bound.limit.is_none() {
                bound.limit = untagged_bound(self.baseline, BASELINE).and_then(|baseline| baseline.limit);
            }
            if self.growth.is_some() {
                before_retries.keep_max(bound);
            }
            most.keep_max(self.grow(bound, step.retries));
        }
        (most, before_retries)
    }

    /// What each step itself states, for the host to add up over the graph.
    pub fn weights(&self, work: &Work, part: impl for<'a> Fn(Bound<'a>) -> Option<Sourced<'a, u64>>) -> Vec<Weight> {
        let weight = |step: &Step| Some(Weight { group: step.group?.id, amount: part(self.of_step(step))?.value });
        let mut weights = Vec::with_capacity(work.steps.len());
        weights.extend(work.steps.iter().filter_map(weight));
        weights
    }

    pub fn show(&self, amount: u64) -> String {
        host::format_quantity(if self.field == "cpu" { "cpu" } else { "bytes" }, amount)
    }

    #[inline(always)]
    fn of_step<'a>(&self, step: &Step<'a>) -> Bound<'a> {
        self.grow(self.with_request(*(self.of)(&step.need)), step.retries)
    }

    /// Fills in the request if only a limit is set: the launcher's request if that is lower, otherwise the limit.
    #[inline(always)]
    fn with_request<'a>(&self, bound: Bound<'a>) -> Bound<'a> {
        let (None, Some(limit)) = (bound.request, bound.limit) else { return bound };
        let launchers = untagged_bound(self.baseline, BASELINE).and_then(|baseline| baseline.request);
        Bound { request: launchers.filter(|request| request.value <= limit.value).or(Some(limit)), ..bound }
    }

    #[inline(always)]
    fn grow<'a>(&self, bound: Bound<'a>, retries: u32) -> Bound<'a> {
        let Some(Growth { factor, ceiling }) = self.growth else { return bound };
        if retries == 0 {
            return bound;
        }
        let grow = |stated: Sourced<'a, u64>| {
            let mebibytes = stated.value as f64 * factor.powi(retries.min(1000) as i32) / MIB as f64;
            // 1.1 × 10 is a little over 11 in floating point.
            let grown = ((mebibytes - 1e-6).ceil() as u64).saturating_mul(MIB);
            Sourced { value: grown.min(ceiling).max(stated.value), ..stated }
        };
        Bound { request: bound.request.map(grow), limit: bound.limit.map(grow) }
    }
}

fn untagged_bound<'a>(amount: Option<Amount>, origin: u32) -> Option<Bound<'a>> {
    let stated = |value| Sourced { value, by: Source::untagged(origin) };
    amount.map(|amount| Bound { request: Some(stated(amount.request)), limit: amount.limit.map(stated) })
}
