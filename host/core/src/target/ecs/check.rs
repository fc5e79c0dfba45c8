//! What ECS would reject in placement that tags or policies wrote.

use super::launch::{LaunchType, is_fargate_provider};
use crate::model::error::{Result, ensure};
use crate::model::spec::{CapacityProvider, Placement};

pub(super) const MOST_CONSTRAINTS: usize = 10;
pub(super) const LONGEST_EXPRESSION: usize = 2000;

/// A container's or a capacity provider's name.
pub(super) fn is_name(text: &str) -> bool {
    (1..=255).contains(&text.len())
        && text.bytes().all(|letter| letter.is_ascii_alphanumeric() || b"-_".contains(&letter))
}

pub(super) fn placement(placement: &Placement) -> Result<()> {
    if let Some(kind) = &placement.launch_type {
        ensure!(
            LaunchType::ALL.iter().any(|known| known.as_str() == kind),
            "the launch type `{kind}` is not `FARGATE`, `EC2` or `EXTERNAL`; Managed Instances need a capacity provider"
        );
        ensure!(placement.capacity_providers.is_empty(), "ECS takes a launch type or capacity providers, never both");
    }
    strategy(&placement.capacity_providers)?;
    ensure!(placement.constraints.len() <= MOST_CONSTRAINTS, "ECS takes at most 10 placement constraints");
    for expression in &placement.constraints {
        ensure!(
            (1..=LONGEST_EXPRESSION).contains(&expression.len()) && !expression.contains(char::is_control),
            "a placement expression is 1 to 2000 characters on one line"
        );
    }
    Ok(())
}

pub(super) fn strategy(providers: &[CapacityProvider]) -> Result<()> {
    for CapacityProvider { name, weight, base } in providers {
        ensure!(is_name(name), "`{name}` is not a capacity provider's name");
        ensure!(*weight <= 1000 && *base <= 100_000, "`{name}` has a weight above 1000 or a base above 100000");
    }
    let count = |test: fn(&CapacityProvider) -> bool| providers.iter().filter(|provider| test(provider)).count();
    let on_fargate = count(|provider| is_fargate_provider(&provider.name));
    ensure!(providers.len() <= 20, "ECS takes at most 20 capacity providers");
    ensure!(on_fargate == 0 || on_fargate == providers.len(), "ECS cannot mix Fargate with other capacity providers");
    ensure!(
        providers.len() < 2 || count(|provider| provider.weight > 0) > 0,
        "one capacity provider needs a weight above 0"
    );
    ensure!(count(|provider| provider.base > 0) <= 1, "only one capacity provider may have a base");
    Ok(())
}
