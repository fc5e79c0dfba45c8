//! Where a task is launched: by a launch type, or by capacity providers.

use serde_json::{Value, json};

use crate::input::json::object;
use crate::model::spec::{CapacityProvider, Placement};
use crate::model::string_enum::string_enum;
use crate::target::edit::{items, text};

pub(super) const LAUNCH_TYPE: &str = "launchType";
pub(super) const STRATEGY: &str = "capacityProviderStrategy";

string_enum! {
    pub(super) enum LaunchType as "a launch type" {
        Fargate = "FARGATE",
        Ec2 = "EC2",
        External = "EXTERNAL",
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Launch {
    Type(LaunchType),
    /// Fargate's own providers, or Auto Scaling groups. Never empty.
    Providers(Vec<CapacityProvider>),
    ManagedInstances(Vec<CapacityProvider>),
}

impl Launch {
    /// What tags or policies chose, if they did.
    pub fn by_hand(placement: &Placement) -> Option<Self> {
        if let Some(kind) = &placement.launch_type {
            return kind.parse().ok().map(Self::Type);
        }
        let mut providers = placement.capacity_providers.clone();
        match &mut providers[..] {
            [] => return None,
            // ECS places nothing on a provider of weight 0.
            [only] => only.weight = only.weight.max(1),
            _ => {}
        }
        Some(Self::Providers(providers))
    }

    pub fn providers(&self) -> &[CapacityProvider] {
        match self {
            Self::Type(_) => &[],
            Self::Providers(providers) | Self::ManagedInstances(providers) => providers,
        }
    }

    pub fn is_fargate(&self) -> bool {
        *self == Self::Type(LaunchType::Fargate) || self.providers().iter().any(|each| is_fargate_provider(&each.name))
    }

    /// The word for it in a definition's `requiresCompatibilities`.
    pub fn compatibility(&self) -> &'static str {
        match self {
            Self::Type(kind) => kind.as_str(),
            Self::Providers(_) if self.is_fargate() => "FARGATE",
            Self::Providers(_) => "EC2",
            Self::ManagedInstances(_) => "MANAGED_INSTANCES",
        }
    }

    /// The field of RunTask that says so, and its value.
    pub fn field(&self) -> (&'static str, Value) {
        if let Self::Type(kind) = self {
            return (LAUNCH_TYPE, json!(kind));
        }
        let entry = |provider: &CapacityProvider| {
            let base = if provider.base > 0 { provider.base.into() } else { Value::Null };
            object([("capacityProvider", json!(provider.name)), ("weight", provider.weight.into()), ("base", base)])
        };
        (STRATEGY, self.providers().iter().map(entry).collect())
    }
}

pub(super) fn is_fargate_provider(name: &str) -> bool {
    name == "FARGATE" || name == "FARGATE_SPOT"
}

/// Whether RunTask arguments launch on Fargate, if they say where they launch.
pub fn launches_on_fargate(call: &Value) -> Option<bool> {
    if let Some(provider) = items(call, &[STRATEGY]).iter().find_map(|entry| text(entry, &["capacityProvider"])) {
        return Some(is_fargate_provider(provider));
    }
    match text(call, &[LAUNCH_TYPE])?.trim() {
        "" => None,
        kind => Some(kind.eq_ignore_ascii_case("FARGATE")),
    }
}
