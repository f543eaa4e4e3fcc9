//! A parsed VCF or BCF file, before it is known who has one copy of each chromosome.

use std::collections::HashMap;
use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use veritrait_core::genotypes::vcf;

use crate::runtime::{run, to_python};
use crate::source::Source;

#[pyclass(module = "veritrait._core")]
pub struct Vcf {
    #[pyo3(get)]
    meta: String,
    #[pyo3(get)]
    ids: Vec<String>,
    #[pyo3(get)]
    variants: Py<PyBytes>,
    #[pyo3(get)]
    fields: Vec<&'static str>,
    #[pyo3(get)]
    shown: Py<PyArray1<u8>>,
    #[pyo3(get)]
    balances: Py<PyDict>,
    parsed: Option<vcf::Vcf>,
}

#[pymethods]
impl Vcf {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, use_dosages: bool, threads: usize) -> PyResult<Self> {
        let mut file = run(py, threads, None, |progress| vcf::open(&path, use_dosages, progress))?;
        let balances = PyDict::new(py);
        for chromosome in &file.chromosomes {
            balances.set_item(&chromosome.name, PyArray1::from_slice(py, &chromosome.balance))?;
        }
        Ok(Self {
            meta: std::mem::take(&mut file.header.meta),
            ids: std::mem::take(&mut file.header.ids),
            variants: PyBytes::new(py, &std::mem::take(&mut file.variants.text)).unbind(),
            fields: file.fields.iter().copied().collect(),
            shown: PyArray1::from_vec(py, file.shown()).unbind(),
            balances: balances.unbind(),
            parsed: Some(file),
        })
    }

    fn source(&mut self, haploid: HashMap<String, Vec<bool>>) -> PyResult<Source> {
        let parsed = self.parsed.take().ok_or(PyRuntimeError::new_err("the source was taken"))?;
        parsed.into_source(haploid).map(Source::new).map_err(to_python)
    }
}
