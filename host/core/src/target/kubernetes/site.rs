//! What a site file says of each pool's nodes.

use std::collections::BTreeMap;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Settings;
use super::labels::{Label, Taint};
use crate::input::scalar::{Scalar, Table};
use crate::model::code::ErrorCode;
use crate::model::error::{Error, Result};
use crate::model::pool::Pool;
use crate::model::spec::{Requirement, Sharing};

#[derive(Default)]
pub(crate) struct Kubernetes {
    pub(super) settings: Settings,
    /// By the pool's name.
    pools: HashMap<String, PoolNodes>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table with `labels` or `taints`")]
pub(crate) struct PoolTable {
    /// Its nodes' labels.
    #[schemars(with = "BTreeMap<String, Scalar>")]
    labels: Table<Scalar>,
    /// Its nodes' taints, each as key=value:effect. The value and the effect are optional.
    #[schemars(with = "Vec<String>")]
    taints: Vec<Taint>,
}

/// What marks a pool's nodes.
pub(crate) struct PoolNodes {
    pub(super) labels: Vec<Label>,
    pub(super) taints: Vec<Taint>,
}

impl Kubernetes {
    pub fn new(settings: Settings) -> Self {
        Self { settings, pools: HashMap::default() }
    }

    pub fn add_pool(&mut self, pool: &Pool, table: PoolTable) -> Result<()> {
        let mut labels = Vec::new();
        for (key, Scalar(value)) in table.labels.iter() {
            labels.push(Label::new(key, value).map_err(|cause| Error::input(ErrorCode::BadSite, cause))?);
        }
        if pool.sharing == Some(Sharing::VisibleDevices) {
            return Err(Error::input(ErrorCode::BadSite, "`visible-devices` is for ECS alone"));
        }
        self.pools.insert(pool.name.clone(), PoolNodes { labels, taints: table.taints });
        Ok(())
    }

    pub(super) fn has_table_for(&self, pool: &Pool) -> bool {
        self.pools.contains_key(&pool.name)
    }

    pub fn nodes_of(&self, pool: &Pool) -> &PoolNodes {
        static UNMARKED: PoolNodes = PoolNodes { labels: Vec::new(), taints: Vec::new() };
        self.pools.get(&pool.name).unwrap_or(&UNMARKED)
    }

    pub(super) fn has_labels(&self, pool: &Pool) -> bool {
        !self.nodes_of(pool).labels.is_empty()
    }

    pub(super) fn has_pool_selected_by(&self, rule: &Requirement) -> bool {
        let mut labels = self.pools.values().flat_map(|nodes| &nodes.labels);
        labels.any(|label| label.key == rule.key && rule.allows(&label.value))
    }

    /// Whether a pool's own labels or instance types keep work on its nodes.
    pub(super) fn has_selector(&self, pool: &Pool) -> bool {
        self.has_labels(pool) || pool.instance_types().is_some()
    }
}

impl PoolNodes {
    pub fn is_marked(&self) -> bool {
        !self.labels.is_empty() || !self.taints.is_empty()
    }
}
