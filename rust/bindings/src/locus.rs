//! A locus's genotypes as bytes, for fine-mapping.

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyReadwriteArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use veritrait_core::structure::{Piece, locus};

use crate::runtime::run;
use crate::source::Source;

pub fn require(fits: bool) -> PyResult<()> {
    fits.then_some(()).ok_or_else(|| PyValueError::new_err("the shapes or the layout do not fit"))
}

#[pyfunction]
pub fn fill_locus<'py>(
    py: Python<'py>,
    mut matrix: PyReadwriteArray2<'py, i8>,
    source: PyRef<'py, Source>,
    variants: PyReadonlyArray1<'py, u32>,
    samples: PyReadonlyArray1<'py, i64>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    require(matrix.shape() == [variants.len(), samples.len()])?;
    require(matrix.is_c_contiguous() && !matrix.is_empty())?;
    let variants = source.checked(&variants)?;
    let piece = Piece { source: &*source.inner, variants, samples: samples.as_slice()? };
    let bytes = matrix.as_slice_mut()?;
    let spreads = source.run(py, threads, None, |progress| locus::fill(&piece, bytes, progress))?;
    Ok(spreads.into_pyarray(py))
}

#[pyfunction]
pub fn locus_over_samples<'py>(
    py: Python<'py>,
    matrix: PyReadonlyArray2<'py, i8>,
    values: PyReadonlyArray2<'py, f32>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let shape = [matrix.shape()[0], values.shape()[0]];
    let samples = matrix.shape()[1];
    require(values.shape()[1] == samples && values.is_c_contiguous())?;
    require(matrix.is_c_contiguous() && !matrix.is_empty())?;
    let (matrix, values) = (matrix.as_slice()?, values.as_slice()?);
    let products = run(py, threads, None, |_| Ok(locus::over_samples(matrix, values, samples)))?;
    products.into_pyarray(py).reshape(shape)
}

#[pyfunction]
pub fn locus_cross_products<'py>(
    py: Python<'py>,
    matrix: PyReadonlyArray2<'py, i8>,
    rows: Vec<usize>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    require(matrix.is_c_contiguous() && rows.iter().all(|row| *row < matrix.shape()[0]))?;
    let samples = matrix.shape()[1];
    let matrix = matrix.as_slice()?;
    let rows: Vec<&[i8]> = rows.iter().map(|row| &matrix[row * samples..][..samples]).collect();
    let products = run(py, threads, None, |_| Ok(locus::cross_products(&rows)))?;
    products.into_pyarray(py).reshape([rows.len(); 2])
}

#[pyfunction]
pub fn locus_over_variants<'py>(
    py: Python<'py>,
    matrix: PyReadonlyArray2<'py, i8>,
    weights: PyReadonlyArray1<'py, f32>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    require(matrix.shape()[0] == weights.len() && matrix.is_c_contiguous() && !matrix.is_empty())?;
    let (matrix, weights) = (matrix.as_slice()?, weights.as_slice()?);
    Ok(run(py, threads, None, |_| Ok(locus::over_variants(matrix, weights)))?.into_pyarray(py))
}
