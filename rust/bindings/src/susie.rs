//! SuSiE, from a locus's z and its LD.

use numpy::{
    IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use veritrait_core::Error;
use veritrait_core::ld::susie::{Fitted, fit, times_symmetric};

use crate::locus::require;
use crate::runtime::to_python;

/// An LD matrix, or a function that multiplies a vector by it.
#[derive(FromPyObject)]
pub enum Ld<'py> {
    Matrix(PyReadonlyArray2<'py, f64>),
    Product(Bound<'py, PyAny>),
}

type Vector<'py> = Bound<'py, PyArray1<f64>>;
/// Its z, its prior variance and its shadow.
type Effect<'py> = (Vector<'py>, f64, Vector<'py>);

#[pyfunction]
pub fn susie<'py>(
    py: Python<'py>,
    z: PyReadonlyArray1<'py, f64>,
    ld: Ld<'py>,
    most: usize,
) -> PyResult<(Vec<Effect<'py>>, bool)> {
    let z = z.as_slice()?;
    let fitted = match ld {
        Ld::Matrix(matrix) => {
            require(matrix.shape() == [z.len(); 2])?;
            let matrix = matrix.as_slice()?;
            py.detach(|| fit(z, most, |effects| Ok(times_symmetric(matrix, effects))))
        }
        Ld::Product(times) => fit(z, most, |effects| {
            let product = times.call1((PyArray1::from_slice(py, effects),));
            let values = product.and_then(|x| Ok(x.cast_into::<PyArray1<f64>>()?.to_vec()?));
            values.map_err(|error| Error::Foreign(Box::new(error)))
        }),
    };
    let Fitted { effects, converged } = fitted.map_err(to_python)?;
    let effects = effects.into_iter();
    let effects = effects.map(|x| (x.z.into_pyarray(py), x.variance, x.shadow.into_pyarray(py)));
    Ok((effects.collect(), converged))
}
