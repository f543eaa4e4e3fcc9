//! Runs Rust work without the GIL while Python still hears of progress and of Ctrl-C.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{mem, process};

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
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

/// A thread's latest pools. Starting one takes longer than the work on a small locus.
struct Pools {
    process: u32,
    idle: Vec<ThreadPool>,
}

thread_local! {
    static POOLS: RefCell<Pools> = RefCell::new(Pools { process: process::id(), idle: Vec::new() });
}

impl Pools {
    const KEPT: usize = 2;

    fn take(&mut self, threads: usize) -> PyResult<ThreadPool> {
        if mem::replace(&mut self.process, process::id()) != self.process {
            // A forked child lacks their threads, and would wait for them for ever.
            mem::forget(mem::take(&mut self.idle));
        }
        if let Some(at) = self.idle.iter().position(|pool| pool.current_num_threads() == threads) {
            return Ok(self.idle.remove(at));
        }
        let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(16 << 20);
        builder.build().map_err(|error| PyRuntimeError::new_err(error.to_string()))
    }

    fn put_back(&mut self, pool: ThreadPool) {
        self.idle.insert(0, pool);
        self.idle.truncate(Self::KEPT);
    }
}

/// Runs `work` on `threads` threads, calling `advance(variants)` as it goes.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: usize,
    advance: Option<&Py<PyAny>>,
    work: impl FnOnce(&Progress) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let pool = POOLS.with_borrow_mut(|pools| pools.take(threads.max(1)))?;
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
    POOLS.with_borrow_mut(|pools| pools.put_back(pool));
    report(py).map(|()| outcome)
}
