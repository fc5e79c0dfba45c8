//! What a launcher's document says about the task or pod.

use super::spec::{Arch, Container, Size};

/// All that a decision takes from a document. Without a document it is the default.
#[derive(Clone, Default)]
pub(crate) struct DocumentFacts {
    /// The main container's own size.
    pub baseline: Option<Size>,
    /// The containers that run beside the main one.
    pub containers: Vec<Container>,
    /// What the largest init container asks for. It must fit too, but does not add to the others.
    pub largest_init_container: Resources,
    pub arch: Option<Arch>,
    /// What the task has that Fargate does not allow.
    pub bars_fargate: Option<String>,
    /// Whether the task runs on Fargate, if the document says.
    pub fargate: Option<bool>,
    /// Whether the document is RunTask arguments alone.
    pub lacks_definition: bool,
}

/// So much of one machine.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Resources {
    pub cpu: u64,
    pub memory: u64,
    pub disk: u64,
}
