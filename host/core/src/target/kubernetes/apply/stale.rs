//! Which of a pod's own node rules would keep it from where the decision sends it.

use crate::model::pool::Pool;
use crate::model::spec::Requirement;
use crate::place::Allocation;
use crate::target::kubernetes::Kubernetes;
use crate::target::kubernetes::labels::{ARCH, EKS_CAPACITY_TYPE, INSTANCE_TYPE};

pub(super) struct StaleSelectors<'a> {
    kubernetes: &'a Kubernetes,
    allocation: &'a Allocation<'a>,
    /// The rules that the decision brings.
    decided: Vec<Requirement>,
    /// Whether the decision says which devices the nodes have, or that they have none.
    pub decision_picks_devices: bool,
    was_for_another_pool: bool,
}

impl<'a> StaleSelectors<'a> {
    pub fn new(
        kubernetes: &'a Kubernetes,
        allocation: &'a Allocation<'a>,
        decided: Vec<Requirement>,
        own_selector: &[Requirement],
    ) -> Self {
        let is_specific = (allocation.work.spec.accelerator.as_ref())
            .is_some_and(|asked| asked.memory.is_some() || !allocation.accepted_models().is_empty());
        let pool_labels = allocation.pool.map_or(&[][..], |pool| &kubernetes.nodes_of(pool).labels);
        let rules_out_the_pool =
            |old: &Requirement| pool_labels.iter().any(|label| label.key == old.key && !old.allows(&label.value));
        Self {
            kubernetes,
            allocation,
            decided,
            decision_picks_devices: allocation.pool.is_some() || is_specific,
            was_for_another_pool: own_selector.iter().any(rules_out_the_pool),
        }
    }

    /// Why this rule must go, if it must.
    pub fn why(&self, old: &Requirement) -> Option<String> {
        let mut same_key = self.decided.iter().filter(|new| new.key == old.key).peekable();
        if same_key.peek().is_some() {
            return if Requirement::can_hold(same_key.chain([old])) {
                None
            } else {
                Some("it contradicts the decision".into())
            };
        }
        if needs_the_label(old) && self.decision_picks_devices && self.kubernetes.settings.is_device_label(&old.key) {
            return Some("the decision picks the devices".into());
        }
        let pool = self.allocation.pool?;
        if let Some(other) = self.pool_selected_by(old) {
            return Some(format!("it selects pool `{}`, and the work goes to `{}`", other.name, pool.name));
        }
        if self.rules_out(old, pool) { Some(format!("no node of pool `{}` meets it", pool.name)) } else { None }
    }

    fn pool_selected_by(&self, rule: &Requirement) -> Option<&Pool> {
        if !needs_the_label(rule) {
            return None;
        }
        let is_selected = |pool: &Pool| {
            self.kubernetes.nodes_of(pool).labels.iter().any(|label| label.key == rule.key && rule.allows(&label.value))
        };
        self.allocation.cluster.pools.iter().copied().find(|pool| is_selected(pool))
    }

    fn rules_out(&self, rule: &Requirement, pool: &Pool) -> bool {
        match rule.key.as_str() {
            INSTANCE_TYPE => self.rules_out_types(rule, pool),
            ARCH => pool.machines.iter().all(|machine| machine.arch.is_some_and(|arch| !rule.allows(arch.as_str()))),
            _ => self.asks_for_spot(rule) && !(pool.spot && self.allocation.work.spec.spot),
        }
    }

    fn rules_out_types(&self, rule: &Requirement, pool: &Pool) -> bool {
        if let Some(types) = pool.instance_types() {
            return !types.into_iter().any(|name| rule.allows(name));
        }
        let has_other_devices = |name: &String| {
            let known = self.allocation.cluster.catalog.find_instance_type(name);
            known.is_some_and(|known| pool.machines.iter().all(|machine| machine.accelerator != known.accelerator))
        };
        needs_the_label(rule) && (self.was_for_another_pool || rule.values.iter().all(has_other_devices))
    }

    fn asks_for_spot(&self, rule: &Requirement) -> bool {
        let spot_label = self.kubernetes.settings.spot_label();
        let by_the_sites_label = spot_label.is_some_and(|label| label.key == rule.key && rule.allows(&label.value));
        needs_the_label(rule) && (by_the_sites_label || (rule.key == EKS_CAPACITY_TYPE && !rule.allows("ON_DEMAND")))
    }
}

/// Whether a node without the label fails the rule.
fn needs_the_label(rule: &Requirement) -> bool {
    matches!(rule.operator.as_str(), "In" | "Exists")
}
