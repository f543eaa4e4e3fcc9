//! Runs Rust work without the GIL while Python still hears of progress and of Ctrl-C.

use std::num::NonZeroUsize;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use veritrait_core::{Error, Progress};

pyo3::create_exception!(
    veritrait,
    InputError,
    PyValueError,
    "A file or argument that cannot be used; the message says why."
);

const POLL: Duration = Duration::from_millis(50);

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Io { path, source } => PyOSError::new_err((
            source.raw_os_error(),
            source.kind().to_string(),
            path.into_os_string(),
        )),
        Error::Malformed { .. } | Error::Invalid(_) => InputError::new_err(error.to_string()),
        Error::Foreign(inner) => inner
            .downcast::<PyErr>()
            .map_or_else(|other| PyRuntimeError::new_err(other.to_string()), |error| *error),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
    }
}

/// The CPUs that this process may use, allowing for affinity, cgroup limits and SLURM's allocation.
#[pyfunction]
pub fn available_threads() -> usize {
    let allocated = ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok()?.parse::<NonZeroUsize>().ok());
    std::thread::available_parallelism().into_iter().chain(allocated).min().map_or(1, usize::from)
}

/// Runs `work` on `threads` threads, calling `advance(variants)` as it goes.
///
/// Each call has its own pool: one kept between calls would hang in a forked child.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: usize,
    advance: Option<&Py<PyAny>>,
    work: impl FnOnce(&Progress) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads.max(1)).stack_size(16 << 20);
    let pool = builder.build().map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    let progress = &Progress::default();
    let report = |py: Python<'_>| {
        py.check_signals()?;
        advance.map_or(Ok(()), |advance| advance.call1(py, (progress.take(),)).map(drop))
    };
    let outcome = py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move |_| drop(sender.send(work(progress))));
            loop {
                match receiver.recv_timeout(POLL) {
                    Ok(result) => return result.map_err(to_python),
                    // The scope passes the worker's panic on.
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(PyRuntimeError::new_err("a worker failed"));
                    }
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(report).inspect_err(|_| progress.cancel())?
                    }
                }
            }
        })
    })?;
    report(py).map(|()| outcome)
}
