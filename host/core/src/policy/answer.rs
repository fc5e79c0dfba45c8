//! What a policy returns.

use crate::model::decision::Warning;
use crate::model::error::Error;
use crate::model::spec::Spec;

/// A number that stands for the run, an asset, a policy or another source of values.
pub(crate) type OriginId = u32;

#[derive(Clone)]
pub(crate) struct Answer {
    pub spec: Spec,
    pub reasons: Vec<FieldSource>,
    pub warnings: Vec<Warning>,
    /// The pool that the spec fits, for the policy that called `next`.
    pub pool: Option<String>,
    /// Nothing asked for anything, so a launcher's document stays as it is.
    pub untouched: bool,
}

/// Where one field of the spec came from, before its origin is given a name.
#[derive(Clone, PartialEq)]
pub(crate) struct FieldSource {
    pub field: String,
    pub tag: Option<String>,
    pub origin: OriginId,
    pub note: Option<String>,
}

/// A policy's refusal, word for word. An outer policy may read it, and answer in its place.
pub(crate) struct Refusal {
    pub code: String,
    pub message: String,
    pub help: Option<String>,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { code: error.code().into(), message: error.message().into(), help: error.help().map(Into::into) }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::refused_by_policy(&refusal.code, &refusal.message).with_help_if(refusal.help)
    }
}
