//! A fork waits for the calls that are under way. The child would otherwise inherit locks that no thread will free.
//!
//! This is not in Python, because a signal handler or a `KeyboardInterrupt` can come between any two of its steps. It
//! uses counters and no lock, because a lock here could itself be inherited.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyDict;

const PAUSE: Duration = Duration::from_micros(200);

static CALLS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// How many of `FORKS` are this thread's. A signal handler may fork, or call tagfit, in the middle of a fork.
    static OWN_FORKS: Cell<usize> = const { Cell::new(0) };
}

/// Counts as a call until it is dropped, also by a panic.
struct RunningCall;

impl RunningCall {
    fn start() -> Self {
        CALLS.fetch_add(1, SeqCst);
        Self
    }
}

impl Drop for RunningCall {
    fn drop(&mut self) {
        CALLS.fetch_sub(1, SeqCst);
    }
}

/// Does the work at a time when no other thread forks. The caller must not hold the GIL.
pub fn between_forks<T>(work: impl FnOnce() -> T) -> T {
    loop {
        let call = RunningCall::start();
        if FORKS.load(SeqCst) == 0 || OWN_FORKS.get() > 0 {
            return work();
        }
        drop(call);
        std::thread::sleep(PAUSE);
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    // Windows has no fork.
    let Some(register_at_fork) = module.py().import("os")?.getattr_opt("register_at_fork")? else { return Ok(()) };
    let hooks = PyDict::new(module.py());
    hooks.set_item("before", wrap_pyfunction!(before, module)?)?;
    hooks.set_item("after_in_parent", wrap_pyfunction!(after_in_parent, module)?)?;
    hooks.set_item("after_in_child", wrap_pyfunction!(after_in_child, module)?)?;
    register_at_fork.call((), Some(&hooks))?;
    Ok(())
}

#[pyfunction]
fn before(py: Python) {
    OWN_FORKS.set(OWN_FORKS.get() + 1);
    FORKS.fetch_add(1, SeqCst);
    py.detach(|| {
        while CALLS.load(SeqCst) > 0 {
            std::thread::sleep(PAUSE);
        }
    });
}

#[pyfunction]
fn after_in_parent() {
    // If tagfit was imported in the middle of this fork, `before` did not run.
    if let Some(left) = OWN_FORKS.get().checked_sub(1) {
        OWN_FORKS.set(left);
        FORKS.fetch_sub(1, SeqCst);
    }
}

/// The child has only this thread.
#[pyfunction]
fn after_in_child() {
    OWN_FORKS.set(OWN_FORKS.get().saturating_sub(1));
    FORKS.store(OWN_FORKS.get(), SeqCst);
    CALLS.store(0, SeqCst);
}
