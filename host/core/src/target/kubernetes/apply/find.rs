//! Finding the pod specs in a document.

use serde_json::Value;

use crate::target::edit::items;

/// Where a pod spec stands: alone, or in a Pod, a PodTemplate, most workloads, a CronJob or a DaskWorkerGroup.
const POD_SPECS: [&str; 7] = [
    "",
    "/spec",
    "/template/spec",
    "/spec/template/spec",
    "/spec/jobTemplate/spec/template/spec",
    "/spec/job_template/spec/template/spec",
    "/spec/worker/spec",
];

pub(super) struct Location {
    /// Its position in a YAML stream.
    pub document: usize,
    /// The JSON pointers, from that document, of the object that holds the pod spec and of the pod spec itself.
    object: String,
    spec: String,
}

pub(super) fn pod_specs(values: &[Value]) -> Vec<Location> {
    let mut found = Vec::new();
    for (document, value) in values.iter().enumerate() {
        let listed = (0..items(value, &["items"]).len()).map(|item| format!("/items/{item}"));
        for object in [String::new()].into_iter().chain(listed) {
            let mut places = POD_SPECS.iter().map(|place| format!("{object}{place}"));
            if let Some(spec) = places.find(|place| value.pointer(&format!("{place}/containers")).is_some()) {
                found.push(Location { document, object, spec });
            }
        }
    }
    found
}

impl Location {
    pub fn is_in_a_list(&self) -> bool {
        !self.object.is_empty()
    }

    pub fn object<'v>(&self, values: &'v [Value]) -> Option<&'v Value> {
        values.get(self.document)?.pointer(&self.object)
    }

    pub fn spec<'v>(&self, values: &'v [Value]) -> Option<&'v Value> {
        values.get(self.document)?.pointer(&self.spec)
    }

    pub fn spec_mut<'v>(&self, values: &'v mut [Value]) -> Option<&'v mut Value> {
        values.get_mut(self.document)?.pointer_mut(&self.spec)
    }
}
