//! A plan as RunTask arguments, and beside them what only a task definition can carry.

use serde_json::{Value, json};

use super::launch::{Launch, STRATEGY};
use super::plan::{ContainerPlan, DeviceRequest, TaskPlan, constraint_json};
use crate::input::json::object;
use crate::model::spec::Arch;
use crate::target::Rendered;

impl TaskPlan {
    pub(super) fn render(self) -> Rendered {
        let json = object([("run_task", self.run_task()), ("task_definition", self.task_definition())]);
        Rendered { json, warnings: self.warnings }
    }

    fn run_task(&self) -> Value {
        let overrides = object([
            ("cpu", self.cpu_units.map(|units| units.to_string()).into()),
            ("memory", self.memory_mib.map(|mebibytes| mebibytes.to_string()).into()),
            ("ephemeralStorage", self.storage_json().into()),
            ("containerOverrides", self.containers.iter().map(ContainerPlan::override_json).collect()),
        ]);
        let launch = self.launch.as_ref().map_or((STRATEGY, Value::Null), Launch::field);
        object([launch, ("placementConstraints", self.constraints_json().into()), ("overrides", overrides)])
    }

    fn task_definition(&self) -> Value {
        let mut containers = Vec::new();
        if self.containers.iter().any(ContainerPlan::needs_definition) {
            containers.extend(self.containers.iter().map(ContainerPlan::definition_json));
        }
        let platform = self.arch.map(|arch| json!({"cpuArchitecture": cpu_architecture(arch)}));
        object([("containerDefinitions", containers.into()), ("runtimePlatform", platform.into())])
    }

    pub(super) fn storage_json(&self) -> Option<Value> {
        self.storage_gib.map(|gibibytes| json!({"sizeInGiB": gibibytes}))
    }

    pub(super) fn constraints_json(&self) -> Vec<Value> {
        self.constraints.iter().map(|expression| constraint_json(expression)).collect()
    }
}

impl ContainerPlan {
    fn needs_definition(&self) -> bool {
        self.shm_mib.is_some() || self.device.as_ref().is_some_and(|device| device.in_override().is_none())
    }

    fn override_json(&self) -> Value {
        object([
            ("name", self.name.as_str().into()),
            ("cpu", self.size.cpu_units.into()),
            ("memory", self.size.memory_mib.into()),
            ("memoryReservation", self.size.reservation_mib.into()),
            ("resourceRequirements", self.device.iter().filter_map(DeviceRequest::in_override).collect()),
        ])
    }

    fn definition_json(&self) -> Value {
        object([
            ("name", self.name.as_str().into()),
            ("resourceRequirements", self.device.iter().filter_map(DeviceRequest::in_definition).collect()),
            ("environment", self.device.iter().flat_map(DeviceRequest::environment).collect()),
            ("linuxParameters", object([("sharedMemorySize", self.shm_mib.into())])),
        ])
    }
}

pub(super) fn cpu_architecture(arch: Arch) -> &'static str {
    match arch {
        Arch::Amd64 => "X86_64",
        Arch::Arm64 => "ARM64",
    }
}
