//! Whether a pool's nodes meet the selectors and offer the resources that a pod will keep.

use super::Kubernetes;
use super::labels::{ARCH, OS};
use super::plan::NodeRules;
use crate::model::catalog::Catalog;
use crate::model::pool::Pool;
use crate::model::selectors::only_narrows;
use crate::model::spec::{Requirement, Sharing};
use crate::place::{Demand, Work};

impl Kubernetes {
    pub(super) fn check_selectors(
        &self,
        pool: &Pool,
        work: Work,
        demand: &Demand,
        catalog: &Catalog,
    ) -> Result<(), String> {
        let mut rules = NodeRules::new(&work.spec.placement).rules_for_every_node();
        // A pod that keeps its own GPU keeps its choice of nodes too, as that may be all that says which card it needs.
        let keeps_every_rule = work.keeps_own_devices() && work.spec.placement.pool.is_none();
        let is_kept = |own: &&Requirement| {
            (keeps_every_rule || only_narrows(&own.key)) && rules.iter().all(|new| new.key != own.key)
        };
        let kept: Vec<_> = work.document.selectors.iter().filter(is_kept).cloned().collect();
        rules.extend(kept);
        match rules.iter().find(|rule| rule.key != ARCH && self.rules_out(rule, pool, demand, catalog)) {
            Some(rule) => Err(format!("does not meet the selector `{rule}`")),
            None => Ok(()),
        }
    }

    fn rules_out(&self, rule: &Requirement, pool: &Pool, demand: &Demand, catalog: &Catalog) -> bool {
        if let Some(label) = self.nodes_of(pool).labels.iter().find(|label| label.key == rule.key) {
            return !rule.allows(&label.value);
        }
        if rule.key == OS {
            return !rule.allows("linux");
        }
        if only_narrows(&rule.key) {
            return false;
        }
        if is_about_instance_types(rule) {
            return rules_out_instance_types(rule, pool, catalog);
        }
        if let (true, Some(devices)) = (self.settings.is_model_label(&rule.key), &demand.devices) {
            let is_in_pool = |name: &String| pool.machines.iter().any(|each| each.accelerator.as_ref() == Some(name));
            return !devices.models.iter().any(|model| is_in_pool(&model.name) && rule.allows_model(model));
        }
        rule.needs_the_label() && self.has_pool_selected_by(rule)
    }

    /// A resource's name is not rewritten, so the pool's nodes must offer that very name.
    pub(super) fn check_kept_resources(&self, pool: &Pool, work: Work) -> Result<(), String> {
        if !pool.has_devices() {
            // The matcher passes over such a pool, with a plainer reason.
            return Ok(());
        }
        let offers_shares = matches!(pool.sharing, Some(Sharing::TimeSlicing | Sharing::Mps));
        for kept in work.kept_device_resources() {
            let slice = kept.name.trim_end_matches(".shared").strip_prefix("nvidia.com/mig-");
            let has_slice =
                |wanted: &str| pool.partition.as_ref().is_some_and(|own| own.name().replace('+', ".") == wanted);
            if pool.sharing == Some(Sharing::Dra)
                || (self.settings.is_shared_resource(&kept.name) && !offers_shares)
                || slice.is_some_and(|wanted| !has_slice(wanted))
            {
                return Err(format!("does not offer `{}`, which container `{}` has", kept.name, kept.container));
            }
        }
        Ok(())
    }
}

pub(super) fn is_about_instance_types(rule: &Requirement) -> bool {
    rule.key.trim_start_matches("beta.").ends_with("kubernetes.io/instance-type")
        || rule.key.ends_with("/instance-family")
}

/// For a rule about instance types or their families: whether it is sure that none of the pool's machines meets it.
pub(super) fn rules_out_instance_types(rule: &Requirement, pool: &Pool, catalog: &Catalog) -> bool {
    let is_about_families = rule.key.ends_with("family");
    let allows =
        |name: &str| rule.allows(if is_about_families { name.split('.').next().unwrap_or(name) } else { name });
    if let Some(types) = pool.instance_types() {
        return !types.into_iter().any(allows);
    }
    // The pool's types are not known, but they have its accelerator, or else none.
    let mut selected = catalog.instance_types().filter(|known| allows(&known.name)).peekable();
    selected.peek().is_some()
        && selected.all(|known| pool.machines.iter().all(|machine| machine.accelerator != known.accelerator))
}
