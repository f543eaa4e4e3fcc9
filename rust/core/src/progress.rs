//! Progress and cancellation of a long computation.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result};

/// Shared between the workers and the thread that watches them.
#[derive(Default)]
pub struct Progress {
    done: AtomicUsize,
    cancelled: AtomicBool,
}

impl Progress {
    pub fn advance(&self, variants: usize) -> Result<()> {
        self.done.fetch_add(variants, Relaxed);
        self.check()
    }

    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// The number of variants finished since the last call.
    pub fn take(&self) -> usize {
        self.done.swap(0, Relaxed)
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }
}
