//! Genotype sources, including those that Python implements.

use std::path::PathBuf;
use std::sync::OnceLock;

use numpy::{
    PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rayon::prelude::*;
use veritrait_core::genotypes::{self, Block, Carriers, bed, bgen, pgen};
use veritrait_core::kernel::dense::Matrix;
use veritrait_core::score::{Coding, score};
use veritrait_core::simulate::{Linkage, Simulator};
use veritrait_core::{Error, Progress, Result};

use crate::runtime::{run, to_python};

#[pyclass(frozen, module = "veritrait._core")]
pub struct Source {
    pub inner: Box<dyn genotypes::Source>,
    /// Raises if the files behind the source have changed.
    watcher: OnceLock<Py<PyAny>>,
}

/// A source, its variant table as text, its sample IDs, and whether its index was used.
type Opened<'py> = (Source, Bound<'py, PyBytes>, Vec<String>, bool);

type Scored<'py> = (Bound<'py, PyArray2<f64>>, Vec<f64>, Vec<f64>);

/// Where each variant's entries start, their samples and dosages, and everyone else's dosage.
type Listed<'py> = (
    Bound<'py, PyArray1<i64>>,
    Bound<'py, PyArray1<u32>>,
    Bound<'py, PyArray1<f64>>,
    Bound<'py, PyArray1<f64>>,
);

impl Source {
    pub fn new(inner: impl genotypes::Source + 'static) -> Self {
        Self { inner: Box::new(inner), watcher: OnceLock::new() }
    }

    /// [`run`] for work that reads this source. A changed file explains any other failure.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        threads: usize,
        advance: Option<&Py<PyAny>>,
        work: impl FnOnce(&Progress) -> Result<T> + Send,
    ) -> PyResult<T> {
        let outcome = run(py, threads, advance, work);
        self.check_unchanged(py).and(outcome)
    }

    pub fn checked<'a>(&self, variants: &'a PyReadonlyArray1<u32>) -> PyResult<&'a [u32]> {
        let variants = variants.as_slice()?;
        match variants.iter().find(|variant| **variant as usize >= self.inner.variants()) {
            Some(variant) => Err(PyIndexError::new_err(format!("there is no variant {variant}"))),
            None => Ok(variants),
        }
    }
}

#[pymethods]
impl Source {
    /// Has `watcher` called after each use of the source.
    fn watch(&self, watcher: Py<PyAny>) {
        self.watcher.get_or_init(|| watcher);
    }

    pub fn check_unchanged(&self, py: Python<'_>) -> PyResult<()> {
        self.watcher.get().map_or(Ok(()), |watcher| watcher.call0(py).map(drop))
    }

    #[staticmethod]
    fn bed(path: PathBuf, samples: usize, variants: usize) -> PyResult<Self> {
        bed::Bed::open(&path, samples, variants).map(Self::new).map_err(to_python)
    }

    #[staticmethod]
    fn pgen(path: PathBuf, samples: usize, alts: PyReadonlyArray1<u32>) -> PyResult<Self> {
        let inner = pgen::open(&path, samples, alts.as_slice()?).map_err(to_python)?;
        Ok(Self { inner, watcher: OnceLock::new() })
    }

    #[staticmethod]
    fn bgen<'py>(
        py: Python<'py>,
        path: PathBuf,
        index: Option<&[u8]>,
        chromosome: Option<&str>,
        ref_last: bool,
    ) -> PyResult<Opened<'py>> {
        let options = bgen::Options { index, chromosome: chromosome.map(str::as_bytes), ref_last };
        let (file, variants, ids) =
            run(py, 1, None, |progress| bgen::Bgen::open(&path, &options, progress))?;
        let is_indexed = file.is_indexed;
        Ok((Self::new(file), PyBytes::new(py, &variants.text), ids, is_indexed))
    }

    #[staticmethod]
    fn callback(read: Py<PyAny>, samples: usize, variants: usize, has_dosages: bool) -> Self {
        Self::new(Callback { read, samples, variants, has_dosages })
    }

    #[staticmethod]
    fn simulated(
        samples: usize,
        frequencies: PyReadonlyArray1<f64>,
        linkage: Option<(PyReadonlyArray1<u32>, PyReadonlyArray1<u16>)>,
        missing: f64,
        seed: u64,
    ) -> PyResult<Self> {
        let linkage = linkage.map(|(segments, starts)| {
            Linkage::new(segments.as_array().to_vec(), starts.as_array().to_vec())
        });
        let simulator =
            Simulator::new(samples, frequencies.as_array().to_vec(), linkage, missing, seed);
        simulator.map(Self::new).map_err(to_python)
    }

    #[getter]
    fn samples(&self) -> usize {
        self.inner.samples()
    }

    #[getter]
    fn has_dosages(&self) -> bool {
        self.inner.has_dosages()
    }

    fn ids(&self, py: Python<'_>, variants: PyReadonlyArray1<u32>) -> PyResult<Vec<String>> {
        let variants = self.checked(&variants)?;
        self.run(py, 1, None, |_| self.inner.ids(variants))
    }

    /// Variants by samples, with NaN where missing.
    fn read<'py>(
        &self,
        py: Python<'py>,
        variants: PyReadonlyArray1<u32>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (variants, samples) = (self.checked(&variants)?, self.inner.samples().max(1));
        let dosages = PyArray2::zeros(py, [variants.len(), samples], false);
        let mut writable = dosages.readwrite();
        let out = writable.as_slice_mut()?;
        self.run(py, threads, None, |progress| {
            variants.par_chunks(16).zip(out.par_chunks_mut(16 * samples)).try_for_each(
                |(variants, out)| {
                    let block = self.inner.read(variants)?;
                    block
                        .rows()
                        .zip(out.chunks_mut(samples))
                        .for_each(|(row, out)| row.write(out, |dosage| dosage));
                    progress.check()
                },
            )
        })?;
        drop(writable);
        Ok(dosages)
    }

    fn carriers<'py>(
        &self,
        py: Python<'py>,
        variants: PyReadonlyArray1<u32>,
        threads: usize,
    ) -> PyResult<Listed<'py>> {
        let variants = self.checked(&variants)?;
        let blocks: Vec<Vec<Carriers>> = self.run(py, threads, None, |progress| {
            let read =
                |variants| progress.check().and_then(|()| self.inner.read_carriers(variants));
            variants.par_chunks(self.inner.block_size()).map(read).collect()
        })?;
        let lists = || blocks.iter().flatten();
        let mut starts = vec![0];
        let mut entries = (Vec::new(), Vec::new());
        for list in lists() {
            entries.extend(list.dosages());
            starts.push(entries.0.len() as i64);
        }
        Ok((
            PyArray1::from_vec(py, starts),
            PyArray1::from_vec(py, entries.0),
            PyArray1::from_vec(py, entries.1),
            PyArray1::from_iter(py, lists().map(Carriers::common_dosage)),
        ))
    }

    /// The weighted sums, columns by samples, and each variant's mean and standard deviation.
    fn score<'py>(
        &self,
        py: Python<'py>,
        variants: PyReadonlyArray1<u32>,
        weights: PyReadonlyArray2<f64>,
        standardise: bool,
        threads: usize,
        advance: Option<Py<PyAny>>,
    ) -> PyResult<Scored<'py>> {
        let (variants, weights) = (self.checked(&variants)?, weights.as_array());
        let coding = if standardise { Coding::Standardised } else { Coding::Counts };
        let scores = self.run(py, threads, advance.as_ref(), |progress| {
            let copy = |at, row: &mut [f64]| {
                row.iter_mut().zip(weights.row(at)).for_each(|(to, from)| *to = *from)
            };
            score(
                &*self.inner,
                variants,
                &Matrix::from_rows(variants.len(), weights.ncols(), copy),
                coding,
                progress,
            )
        })?;
        let (means, deviations) = scores.moments.into_iter().unzip();
        Ok((PyArray2::from_vec2(py, &scores.sums)?, means, deviations))
    }

    fn write_bed(
        &self,
        py: Python<'_>,
        path: PathBuf,
        threads: usize,
        advance: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        self.run(py, threads, advance.as_ref(), |progress| {
            bed::write(&*self.inner, &path, progress)
        })
    }
}

/// `read(variants)` returns variants by samples: int8 counts (negative if missing) or float64
/// dosages (NaN if missing).
struct Callback {
    read: Py<PyAny>,
    samples: usize,
    variants: usize,
    has_dosages: bool,
}

impl Callback {
    fn convert<T: numpy::Element + Sync>(
        &self,
        array: PyReadonlyArray2<T>,
        variants: usize,
        pack: fn(&[T], usize, usize) -> Option<Block>,
    ) -> PyResult<Option<Block>> {
        let values = array.as_slice()?;
        let fits = array.shape() == [variants, self.samples] && array.is_c_contiguous();
        Ok(array.py().detach(|| fits.then(|| pack(values, variants, self.samples)).flatten()))
    }
}

impl genotypes::Source for Callback {
    fn samples(&self) -> usize {
        self.samples
    }

    fn variants(&self) -> usize {
        self.variants
    }

    fn has_dosages(&self) -> bool {
        self.has_dosages
    }

    fn read(&self, variants: &[u32]) -> Result<Block> {
        let block = Python::attach(|py| {
            let array = self.read.bind(py).call1((PyArray1::from_slice(py, variants),))?;
            match array.extract() {
                Ok(counts) => self.convert(counts, variants.len(), Block::from_counts),
                Err(_) => self.convert(array.extract()?, variants.len(), Block::from_floats),
            }
        });
        let problem =
            "genotypes must be between 0 and 2, with NaN or a negative integer for a missing one";
        block
            .map_err(|error| Error::Foreign(Box::new(error)))?
            .ok_or_else(|| Error::Invalid(problem.into()))
    }
}
