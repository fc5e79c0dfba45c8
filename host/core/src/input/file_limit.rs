//! The largest file that this process may write.

/// A write past `ulimit -f` would end the process with a signal.
#[cfg(unix)]
pub(crate) fn largest_file() -> u64 {
    rustix::process::getrlimit(rustix::process::Resource::Fsize).current.unwrap_or(u64::MAX)
}

#[cfg(not(unix))]
pub(crate) fn largest_file() -> u64 {
    u64::MAX
}
