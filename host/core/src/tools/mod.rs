//! What is built on the pipeline.

mod check;
pub(crate) mod diff;
pub mod harness;
pub(crate) mod init;
pub(crate) mod run_tags;
pub(crate) mod watch;
pub(crate) mod workers;
