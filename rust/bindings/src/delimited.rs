//! Text tables.

use pyo3::prelude::*;
use veritrait_core::delimited;

/// How many lines follow `start`, and whether each has exactly `width` fields.
#[pyfunction]
pub fn measure_rows(
    py: Python<'_>,
    text: &[u8],
    start: usize,
    separator: u8,
    width: usize,
) -> (usize, bool) {
    py.detach(|| delimited::measure(text.get(start..).unwrap_or_default(), separator, width))
}
