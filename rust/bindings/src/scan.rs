//! Association scans.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict};
use rayon::prelude::*;
use veritrait_core::genotypes::Subset;
use veritrait_core::scan::saddlepoint::{self, Draws, Resampled};
use veritrait_core::scan::text::{self, Column};
use veritrait_core::scan::{self, Basis, Design, Fit, tails};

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
    binary: Vec<bool>,
    threads: usize,
}

/// One trait's fits, a vector for each column.
#[derive(Default)]
struct Columns {
    samples: Vec<u32>,
    statuses: Vec<u8>,
    floats: [Vec<f64>; 7],
    /// For a binary trait: the cases, their frequency, and the controls' frequency.
    cases: Option<(Vec<u32>, Vec<f64>, Vec<f64>)>,
}

impl Columns {
    const FLOATS: [&str; 7] = ["EAF", "INFO", "BETA", "SE", "P", "LOG10P", "SPREAD"];

    fn new<'a>(fits: impl ExactSizeIterator<Item = &'a Fit> + Clone, binary: bool) -> Self {
        let of_cases = |fit: &Fit| (fit.cases, fit.case_frequency, fit.control_frequency);
        let cases = binary.then(|| fits.clone().map(of_cases).collect());
        let mut columns = Self { cases, ..Self::default() };
        columns.samples.reserve_exact(fits.len());
        columns.statuses.reserve_exact(fits.len());
        columns.floats.iter_mut().for_each(|column| column.reserve_exact(fits.len()));
        for fit in fits {
            columns.samples.push(fit.samples);
            columns.statuses.push(fit.status as u8);
            let values =
                [fit.frequency, fit.info, fit.beta, fit.se, fit.p(), fit.log10p, fit.spread];
            columns.floats.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
        }
        columns
    }

    fn into_dict(self, py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
        let floats =
            Self::FLOATS.into_iter().zip(self.floats.map(|column| column.into_pyarray(py)));
        let dict = floats.into_py_dict(py)?;
        dict.set_item("N", self.samples.into_pyarray(py))?;
        dict.set_item("STATUS", self.statuses.into_pyarray(py))?;
        if let Some((cases, in_cases, in_controls)) = self.cases {
            dict.set_item("N_CASES", cases.into_pyarray(py))?;
            dict.set_item("EAF_CASES", in_cases.into_pyarray(py))?;
            dict.set_item("EAF_CONTROLS", in_controls.into_pyarray(py))?;
        }
        Ok(dict)
    }
}

fn slices<'a>(columns: &'a [PyReadonlyArray1<f64>]) -> PyResult<Vec<&'a [f64]>> {
    columns.iter().map(|column| Ok(column.as_slice()?)).collect()
}

#[pymethods]
impl Scanner {
    #[new]
    #[pyo3(signature = (
        kept, founders, haploid, covariates, traits, binary, filters, threads,
        offsets=Vec::new(), weights=Vec::new(), square_weights=Vec::new(), rare_only=Vec::new(),
        without_p=Vec::new(),
    ))]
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
        offsets: Vec<PyReadonlyArray1<f64>>,
        weights: Vec<PyReadonlyArray1<f64>>,
        square_weights: Vec<PyReadonlyArray1<f64>>,
        rare_only: Vec<bool>,
        without_p: Vec<bool>,
    ) -> PyResult<Self> {
        let Filters { geno, hwe, maf, mac, min_info } = filters;
        let design = Design {
            kept: kept.as_slice()?,
            founders: founders.as_slice()?,
            haploid: haploid.as_slice()?,
            covariates: slices(&covariates)?,
            traits: slices(&traits)?,
            binary: &binary,
            rare_only: &rare_only,
            without_p: &without_p,
            offsets: slices(&offsets)?,
            weights: slices(&weights)?,
            square_weights: slices(&square_weights)?,
            filters: scan::Filters { geno, hwe, maf, mac, min_info },
        };
        Ok(Self {
            inner: run(py, threads, None, |progress| scan::Scanner::new(&design, progress))?,
            binary,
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
        let traits = self.inner.null_models().len();
        let (results, columns) = source.run(py, self.threads, advance.as_ref(), |progress| {
            let results = self.inner.scan(&*source.inner, variants, progress)?;
            let of_trait =
                |at| Columns::new(results.fits.iter().skip(at).step_by(traits), self.binary[at]);
            let columns: Vec<_> = (0..traits).into_par_iter().map(of_trait).collect();
            Ok((results, columns))
        })?;
        let out = PyDict::new(py);
        let exclusions =
            results.exclusions.iter().map(|reason| reason.map_or(-1, |reason| reason as i8));
        out.set_item("exclusions", PyArray1::from_iter(py, exclusions))?;
        out.set_item("haploid_heterozygotes", results.haploid_heterozygotes)?;
        out.set_item(
            "traits",
            columns.into_iter().map(|fits| fits.into_dict(py)).collect::<PyResult<Vec<_>>>()?,
        )?;
        for (key, sums) in [("sums", results.sums), ("square_sums", results.square_sums)] {
            let arrays = sums.into_iter().map(|column| column.into_pyarray(py));
            out.set_item(key, arrays.collect::<Vec<_>>())?;
        }
        Ok(out)
    }
}

/// The scanner's own basis of the covariates, with a row for each sample `among` them.
#[pyfunction]
pub fn basis<'py>(
    py: Python<'py>,
    covariates: Vec<PyReadonlyArray1<f64>>,
    among: PyReadonlyArray1<bool>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let covariates = slices(&covariates)?;
    let among = Subset::new(among.as_slice()?.iter().copied());
    let basis = run(py, 1, None, |_| Ok(Basis::new(&covariates, &among)))?;
    let rows = (0..among.len()).map(|sample| &basis.rows.row(sample)[..basis.width()]);
    rows.collect::<Vec<_>>().concat().into_pyarray(py).reshape([among.len(), basis.width()])
}

#[derive(FromPyObject)]
pub enum Cells<'py> {
    Lines(Bound<'py, PyBytes>),
    Counts(PyReadonlyArray1<'py, u32>),
    Floats(PyReadonlyArray1<'py, f64>),
    Chances(PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, f64>),
}

/// Adds tab-separated rows to a file.
#[pyfunction]
pub fn append_rows(
    py: Python<'_>,
    path: PathBuf,
    cells: Vec<Cells<'_>>,
    rows: usize,
    threads: usize,
) -> PyResult<()> {
    let mut columns = Vec::new();
    for cells in &cells {
        columns.push(match cells {
            Cells::Lines(text) => Column::lines(text.as_bytes()),
            Cells::Counts(counts) => Column::Counts(counts.as_slice()?),
            Cells::Floats(values) => Column::Floats(values.as_slice()?),
            Cells::Chances(p, log10p) => Column::Chances(p.as_slice()?, log10p.as_slice()?),
        });
    }
    run(py, threads, None, |_| text::append(&path, &columns, rows))
}

/// A set of draws: ascending values with mean 0, their shares, a size to scale them by, and a count.
type Set<'py> = (PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, f64>, f64, f64);

/// For each score, the normal deviate with the two-sided P that it has as a sum of `sets` of draws.
#[pyfunction]
pub fn resampled_deviates<'py>(
    py: Python<'py>,
    sets: Vec<Set<'py>>,
    scores: PyReadonlyArray1<f64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let mut draws = Vec::new();
    for (values, shares, size, count) in &sets {
        let (values, shares) = (values.as_slice()?, shares.as_slice()?);
        draws.push(Draws { values, shares, size: *size, count: *count });
    }
    let sum = Resampled::new(&draws);
    let deviate = |score: &f64| tails::deviate(saddlepoint::log10p(&sum, *score, 0.0));
    let scores = scores.as_slice()?;
    Ok(py.detach(|| scores.iter().map(deviate).collect::<Vec<_>>()).into_pyarray(py))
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
    let df = df.as_ref().map(PyReadonlyArray1::as_array);
    let logs: Vec<f64> = py.detach(|| match df {
        Some(df) => statistics.iter().zip(df).map(|(t, df)| tails::student(*t, *df)).collect(),
        None => statistics.iter().copied().map(tails::normal).collect(),
    });
    logs.into_pyarray(py)
}
