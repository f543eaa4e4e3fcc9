//! The imputer's models of single columns. Each call takes one thread, without the GIL.

use numpy::ndarray::Dimension;
use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArray3, PyArrayMethods, PyReadonlyArray,
    PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use veritrait_core::kernel::gaussian;
use veritrait_core::learning::boosting::{self, Rows};
use veritrait_core::learning::tree::{LEAVES, Restraint, Tree};

use crate::runtime::InputError;

/// By tree: the splits and the leaves.
type Trees<'py> = (Bound<'py, PyArray3<u16>>, Bound<'py, PyArray2<f32>>);

/// A saved model that was damaged ends here.
fn require(is_sound: bool) -> PyResult<()> {
    is_sound.then_some(()).ok_or_else(|| InputError::new_err("the model's arrays do not match"))
}

fn row_major<'a, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> PyResult<&'a [T]> {
    require(array.is_c_contiguous())?;
    Ok(array.as_slice()?)
}

fn of_gaussian<'py, T: Element + Send>(
    covariance: PyReadonlyArray2<'py, f32>,
    rows: PyReadonlyArray2<'py, f32>,
    compute: fn(&[f32], usize, &[f32]) -> Vec<T>,
) -> PyResult<Bound<'py, PyArray1<T>>> {
    let py = rows.py();
    let size = rows.shape()[1];
    require(size > 0 && covariance.shape() == [size, size])?;
    let covariance = row_major(&covariance)?;
    let rows = row_major(&rows)?;
    Ok(py.detach(|| compute(covariance, size, rows)).into_pyarray(py))
}

#[pyfunction]
pub fn conditional_mean<'py>(
    covariance: PyReadonlyArray2<'py, f32>,
    rows: PyReadonlyArray2<'py, f32>,
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    of_gaussian(covariance, rows, gaussian::conditional_mean)
}

#[pyfunction]
pub fn likelihood_gradient<'py>(
    covariance: PyReadonlyArray2<'py, f32>,
    rows: PyReadonlyArray2<'py, f32>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    of_gaussian(covariance, rows, gaussian::likelihood_gradient)
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn grow_trees<'py>(
    bins: PyReadonlyArray2<'py, u8>,
    targets: PyReadonlyArray1<'py, f32>,
    starts: PyReadonlyArray1<'py, f32>,
    logistic: bool,
    training: usize,
    most: usize,
    ridge: f32,
    rate: f32,
    seed: u64,
) -> PyResult<Trees<'py>> {
    let py = bins.py();
    let count = bins.shape()[0];
    let features = bins.shape()[1];
    require(targets.len() == count && starts.len() == count && training <= count && features > 0)?;
    let rows = Rows {
        bins: row_major(&bins)?,
        features,
        targets: targets.as_slice()?,
        starts: starts.as_slice()?,
        logistic,
    };
    let trees =
        py.detach(|| boosting::boost(&rows, training, most, Restraint { ridge, rate }, seed));
    let splits = trees.iter().flat_map(|tree| tree.splits).flatten();
    let leaves = trees.iter().flat_map(|tree| tree.leaves);
    Ok((
        PyArray1::from_iter(py, splits).reshape([trees.len(), LEAVES - 1, 3])?,
        PyArray1::from_iter(py, leaves).reshape([trees.len(), LEAVES])?,
    ))
}

#[pyfunction]
pub fn sum_trees<'py>(
    splits: PyReadonlyArray3<'py, u16>,
    leaves: PyReadonlyArray2<'py, f32>,
    bins: PyReadonlyArray2<'py, u8>,
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    let py = bins.py();
    let count = leaves.shape()[0];
    let features = bins.shape()[1];
    require(splits.shape() == [count, LEAVES - 1, 3] && leaves.shape()[1] == LEAVES)?;
    let splits = row_major(&splits)?.as_chunks().0.as_chunks().0;
    let leaves = row_major(&leaves)?.as_chunks().0;
    let trees: Vec<_> =
        splits.iter().zip(leaves).map(|(&splits, &leaves)| Tree { splits, leaves }).collect();
    require(features > 0 && trees.iter().all(|tree| tree.fits(features)))?;
    let bins = row_major(&bins)?;
    Ok(py.detach(|| boosting::predict(&trees, bins, features)).into_pyarray(py))
}
