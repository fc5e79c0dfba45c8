//! The site's `[limits]`, over all the containers of a task or pod.

use super::{Allocation, Cluster, Work, total};
use crate::model::code::ErrorCode;
use crate::model::devices::is_device;
use crate::model::error::{Error, Result};
use crate::model::quantity;
use crate::model::spec::Spec;

#[derive(Default)]
pub(crate) struct Limits {
    pub cpu: Option<u64>,
    pub memory: Option<u64>,
    pub disk: Option<u64>,
    pub gpu: Option<u32>,
}

impl Limits {
    /// Checks what the work needs wherever it runs. This comes before placement, since a larger pool would not help.
    pub fn check_work(&self, cluster: &Cluster, work: Work) -> Result<()> {
        let containers = work.decided_containers();
        let extended = cluster.scheduler.extended_resources(&work.spec.placement);
        let huge_pages = extended.iter().filter(|resource| resource.name.starts_with("hugepages-"));
        let huge_pages = huge_pages.map(|resource| resource.amount).fold(0, u64::saturating_add);

        let cpu = total(&containers, |size| Some(size.cpu?.most()));
        let memory = total(&containers, |size| Some(size.memory?.most()));
        let memory = memory.max(work.spec.shm.unwrap_or(0)).saturating_add(huge_pages);
        let disk = total(&containers, |size| Some(size.disk?.most()));
        check(work.spec, &["cpu", "cpu-limit"], cpu, self.cpu, quantity::cpu)?;
        check(work.spec, &["memory", "memory-limit", "shm"], memory, self.memory, quantity::bytes)?;
        check(work.spec, &["disk", "disk-limit"], disk, self.disk, quantity::bytes)?;

        let asks = || containers.iter().filter_map(|container| container.accelerator);
        let counts = asks().map(|asked| u64::from(asked.count));
        let fewest_devices = if asks().all(|asked| asked.shared) { counts.max().unwrap_or(0) } else { counts.sum() };
        self.check_devices(cluster, work.spec, Some(fewest_devices))
    }

    /// Checks what the work gets where it was placed.
    pub fn check_allocation(&self, allocation: &Allocation) -> Result<()> {
        self.check_devices(allocation.cluster, allocation.work.spec, allocation.device_count)
    }

    /// `count` is none where the work takes all of an unknown machine's devices.
    fn check_devices(&self, cluster: &Cluster, spec: &Spec, count: Option<u64>) -> Result<()> {
        const FIELDS: &[&str] = &["gpu", "placement"];
        let Some(most) = self.gpu else { return Ok(()) };
        let Some(count) = count else { return Err(refusal(spec, FIELDS, "all that a machine has", &most.to_string())) };
        let extended = cluster.scheduler.extended_resources(&spec.placement);
        let others = extended.iter().filter(|resource| is_device(&resource.name)).map(|resource| resource.amount);
        check(spec, FIELDS, others.fold(count, u64::saturating_add), Some(most.into()), |count| count.to_string())
    }
}

/// The first of `fields` is the limit's name.
fn check(spec: &Spec, fields: &[&'static str], asked: u64, most: Option<u64>, show: fn(u64) -> String) -> Result<()> {
    match most {
        Some(most) if asked > most => Err(refusal(spec, fields, &show(asked), &show(most))),
        _ => Ok(()),
    }
}

fn refusal(spec: &Spec, fields: &[&'static str], asked: &str, most: &str) -> Error {
    let field = fields.first().copied().unwrap_or_default();
    let together = if spec.containers.is_empty() { "" } else { " with the side containers" };
    Error::refused(ErrorCode::Limit, format!("{field} is {asked}{together}, above the site's limit of {most}"))
        .with_help(format!("ask for less, or raise `{field}` under `[limits]`"))
        .about(fields)
}
