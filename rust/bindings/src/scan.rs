//! Association scans.

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use veritrait_core::scan::{self, Design, Fit, tails};

use crate::runtime::run;
use crate::source::Source;

/// Any Python object with these attributes.
#[derive(FromPyObject)]
struct Filters {
    geno: Option<f64>,
    hwe: Option<f64>,
    maf: Option<f64>,
    mac: Option<f64>,
    min_info: Option<f64>,
}

#[pyclass(module = "veritrait._core")]
pub struct Scanner {
    inner: scan::Scanner,
    threads: usize,
}

fn slices<'a>(columns: &'a [PyReadonlyArray1<f64>]) -> PyResult<Vec<&'a [f64]>> {
    columns.iter().map(|column| Ok(column.as_slice()?)).collect()
}

#[pymethods]
impl Scanner {
    #[new]
    #[allow(clippy::too_many_arguments)]
    fn new(
        py: Python<'_>,
        kept: PyReadonlyArray1<bool>,
        founders: PyReadonlyArray1<bool>,
        haploid: PyReadonlyArray1<bool>,
        covariates: Vec<PyReadonlyArray1<f64>>,
        traits: Vec<PyReadonlyArray1<f64>>,
        binary: Vec<bool>,
        filters: Filters,
        threads: usize,
    ) -> PyResult<Self> {
        let Filters { geno, hwe, maf, mac, min_info } = filters;
        let design = Design {
            kept: kept.as_slice()?,
            founders: founders.as_slice()?,
            haploid: haploid.as_slice()?,
            covariates: slices(&covariates)?,
            traits: slices(&traits)?,
            binary: &binary,
            filters: scan::Filters { geno, hwe, maf, mac, min_info },
        };
        Ok(Self {
            inner: run(py, threads, None, |progress| scan::Scanner::new(&design, progress))?,
            threads,
        })
    }

    /// For each trait: samples, redundant covariates, perfectly predicted samples, and status.
    fn null_models(&self) -> Vec<(usize, Vec<usize>, usize, u8)> {
        let models = self.inner.null_models().iter();
        models
            .map(|model| {
                (model.samples, model.redundant.clone(), model.separated, model.status as u8)
            })
            .collect()
    }

    fn scan<'py>(
        &mut self,
        py: Python<'py>,
        source: &Source,
        variants: PyReadonlyArray1<u32>,
        advance: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let variants = source.checked(&variants)?;
        let results = run(py, self.threads, advance.as_ref(), |progress| {
            self.inner.scan(&*source.0, variants, progress)
        })?;
        let traits = self.inner.null_models().len();
        fn by_trait<T>(fits: &[Fit], traits: usize, field: impl Fn(&Fit) -> T) -> Array2<T> {
            Array2::from_shape_fn((traits, fits.len() / traits.max(1)), |(t, v)| {
                field(&fits[v * traits + t])
            })
        }
        let out = PyDict::new(py);
        let exclusions =
            results.exclusions.iter().map(|reason| reason.map_or(-1, |reason| reason as i8));
        out.set_item("exclusions", PyArray1::from_iter(py, exclusions))?;
        out.set_item("haploid_heterozygotes", results.haploid_heterozygotes)?;
        macro_rules! columns {
            ($($name:literal: $field:expr),*) => {
                $(out.set_item($name, by_trait(&results.fits, traits, $field).into_pyarray(py))?;)*
            };
        }
        columns!("N": |fit| fit.samples, "EAF": |fit| fit.frequency, "INFO": |fit| fit.info);
        columns!("BETA": |fit| fit.beta, "SE": |fit| fit.se, "LOG10P": |fit| fit.log10p);
        columns!("STATUS": |fit| fit.status as u8);
        Ok(out)
    }
}

/// Two-sided -log10 P: from Student's t with each one's `df`, or else from the normal.
#[pyfunction]
#[pyo3(signature = (statistics, df=None))]
pub fn log10p<'py>(
    py: Python<'py>,
    statistics: PyReadonlyArray1<f64>,
    df: Option<PyReadonlyArray1<f64>>,
) -> Bound<'py, PyArray1<f64>> {
    let statistics = statistics.as_array();
    match df {
        Some(df) => PyArray1::from_iter(
            py,
            statistics.iter().zip(df.as_array()).map(|(t, df)| tails::student(*t, *df)),
        ),
        None => statistics.mapv(tails::normal).into_pyarray(py),
    }
}
