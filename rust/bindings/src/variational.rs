//! The variational fit of the whole-genome model.

use std::sync::Arc;

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use veritrait_core::variational::{self, People, Prior, Table};

use crate::runtime::run;
use crate::structure::{Given, row_major, with_pieces};

type Matrix<'py> = Bound<'py, PyArray2<f32>>;
type Chosen<'py> = (PyReadonlyArray1<'py, bool>, PyReadonlyArray2<'py, f32>, usize);

#[pyclass(frozen, module = "veritrait._core")]
pub struct MarkerCohort(Arc<variational::Cohort>);

#[pymethods]
impl MarkerCohort {
    #[staticmethod]
    fn prepare(
        py: Python<'_>,
        pieces: Vec<Given<'_>>,
        people: Vec<Chosen<'_>>,
        threads: usize,
        advance: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Self>> {
        let mut checked = Vec::new();
        for (chosen, basis, room) in &people {
            let chosen = chosen.as_slice()?;
            let basis = row_major(basis, chosen.iter().filter(|flag| **flag).count())?;
            checked.push(People { chosen, basis, room: *room });
        }
        let cohorts = with_pieces(py, &pieces, threads, advance, |pieces, progress| {
            variational::prepare(pieces, &checked, progress)
        })?;
        Ok(cohorts.into_iter().map(|cohort| Self(Arc::new(cohort))).collect())
    }

    fn scales<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f32>> {
        self.0.scales().into_pyarray(py)
    }

    fn free_shares<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f32>> {
        self.0.free_shares().into_pyarray(py)
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        pieces: Vec<Given<'_>>,
        effects: PyReadonlyArray2<'_, f32>,
        threads: usize,
    ) -> PyResult<Matrix<'py>> {
        let effects = table(&effects, self.0.variants())?;
        let predicted = with_pieces(py, &pieces, threads, None, |pieces, progress| {
            variational::predict(pieces, &self.0, effects, progress)
        })?;
        matrix(py, predicted, effects.columns)
    }

    fn fit_chunks<'py>(
        &self,
        py: Python<'py>,
        scores: PyReadonlyArray2<'_, f32>,
        weights: PyReadonlyArray2<'_, f32>,
        priors: Vec<[f32; 4]>,
        threads: usize,
    ) -> PyResult<Matrix<'py>> {
        let scores = table(&scores, self.0.variants())?;
        let weights = table(&weights, self.0.variants())?;
        let priors = priors_of([scores, weights], priors)?;
        let fit = |_: &_| Ok(variational::fit_chunks(&self.0, scores, weights, &priors));
        matrix(py, run(py, threads, None, fit)?, scores.columns)
    }

    fn linked<'py>(
        &self,
        py: Python<'py>,
        effects: PyReadonlyArray2<'_, f32>,
        threads: usize,
    ) -> PyResult<Matrix<'py>> {
        let effects = table(&effects, self.0.variants())?;
        let linked = run(py, threads, None, |_| Ok(variational::linked(&self.0, effects)))?;
        matrix(py, linked, effects.columns)
    }
}

fn table<'a>(values: &'a PyReadonlyArray2<'_, f32>, rows: usize) -> PyResult<Table<'a>> {
    Ok(Table { values: row_major(values, rows)?, columns: values.shape()[1] })
}

fn matrix(py: Python<'_>, values: Vec<f32>, columns: usize) -> PyResult<Matrix<'_>> {
    let shape = [values.len() / columns, columns];
    values.into_pyarray(py).reshape(shape)
}

fn priors_of(tables: [Table; 2], terms: Vec<[f32; 4]>) -> PyResult<Vec<Prior>> {
    if tables.iter().any(|table| table.columns != terms.len()) {
        return Err(PyValueError::new_err("each column needs a trait, weights and a prior"));
    }
    let prior = |[small, large, chance, noise]: [f32; 4]| Prior { small, large, chance, noise };
    Ok(terms.into_iter().map(prior).collect())
}

#[pyclass(module = "veritrait._core")]
pub struct VariationalFit(variational::Fit);

#[pymethods]
impl VariationalFit {
    #[new]
    fn new(
        cohort: &MarkerCohort,
        traits: PyReadonlyArray2<'_, f32>,
        weights: PyReadonlyArray2<'_, f32>,
        priors: Vec<[f32; 4]>,
    ) -> PyResult<Self> {
        let traits = table(&traits, cohort.0.samples())?;
        let weights = table(&weights, cohort.0.variants())?;
        let priors = priors_of([traits, weights], priors)?;
        Ok(Self(variational::Fit::new(Arc::clone(&cohort.0), traits, weights, priors)))
    }

    #[staticmethod]
    fn sweep(
        py: Python<'_>,
        pieces: Vec<Given<'_>>,
        mut fits: Vec<PyRefMut<'_, Self>>,
        threads: usize,
        advance: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let mut fits: Vec<_> = fits.iter_mut().map(|fit| &mut fit.0).collect();
        with_pieces(py, &pieces, threads, advance, |pieces, progress| {
            variational::sweep(pieces, &mut fits, progress)
        })
    }

    fn keep(&mut self, columns: Vec<usize>) {
        self.0.keep(&columns);
    }

    fn residuals<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        matrix(py, self.0.residuals(), self.0.columns())
    }

    fn effects<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        matrix(py, self.0.effects(), self.0.columns())
    }

    fn scores<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        matrix(py, self.0.scores(), self.0.columns())
    }
}
