//! The one table of devices: which Kubernetes resources are accelerators, and what a MIG profile means.
//!
//! The host compiles this same file, so it may use only the standard library.

/// Each vendor, with the resource that stands for one of its whole devices.
pub const WHOLE_DEVICES: [(&str, &str); 5] = [
    ("nvidia", "nvidia.com/gpu"),
    ("amd", "amd.com/gpu"),
    ("intel", "habana.ai/gaudi"),
    ("aws", "aws.amazon.com/neuron"),
    ("google", "google.com/tpu"),
];

/// How the names of slices and cores start, where they do not have `gpu` in them. A vendor's domain alone says
/// nothing: `nvidia.com/hostdev` and `amd.com/nic` are network cards.
const PARTS_OF_DEVICES: [&str; 7] = [
    "nvidia.com/mig-",
    "amd.com/spx_",
    "amd.com/dpx_",
    "amd.com/qpx_",
    "amd.com/cpx_",
    "aws.amazon.com/neuron",
    "cloud-tpus.google.com/",
];

/// The vendor, if the resource is one whole device.
pub fn vendor_of(resource: &str) -> Option<&'static str> {
    WHOLE_DEVICES.iter().find(|(_, name)| *name == resource).map(|(vendor, _)| *vendor)
}

/// Whether a resource is an accelerator, or a slice, share or core of one.
pub fn is_device(resource: &str) -> bool {
    vendor_of(resource).is_some()
        || resource.contains("gpu")
        || PARTS_OF_DEVICES.iter().any(|start| resource.starts_with(start))
}

/// A MIG profile such as `3g.20gb+me`.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    compute: u32,
    pub memory: u64,
    extras: &'a str,
}

impl<'a> Slice<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (compute, rest) = name.split_once("g.")?;
        let (gigabytes, extras) = rest.split_once("gb")?;
        Some(Self { compute: compute.parse().ok()?, memory: u64::from(gigabytes.parse::<u32>().ok()?) << 30, extras })
    }

    /// Whether work that asks for `other` can run on this slice.
    pub fn covers(&self, other: &Self) -> bool {
        let has_extras = other.extras.is_empty() || self.extras == other.extras;
        self.compute >= other.compute && self.memory >= other.memory && has_extras
    }
}
