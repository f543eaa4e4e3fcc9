//! A Cholesky factor that skips redundant columns.

use crate::kernel::dense::{Matrix, add_scaled, dot, factorise};

/// A column is redundant when the earlier ones leave less than this share of its sum of squares.
const REDUNDANT: f64 = 1e-10;

/// A = U'U, for a Gram matrix whose columns had about the same scale as its first, the intercept.
#[derive(Clone)]
pub struct Cholesky {
    upper: Matrix,
    /// One over each diagonal entry, or zero for a redundant column.
    reciprocals: Vec<f64>,
}

impl Cholesky {
    /// Reads only the upper triangle of `gram`.
    pub fn new(gram: Matrix) -> Self {
        Self::with_tolerance(gram, REDUNDANT)
    }

    pub fn with_tolerance(mut gram: Matrix, tolerance: f64) -> Self {
        let reciprocals = factorise(&mut gram, tolerance);
        Self { upper: gram, reciprocals }
    }

    pub fn is_redundant(&self, column: usize) -> bool {
        self.reciprocals[column] == 0.0
    }

    pub fn rank(&self) -> usize {
        self.reciprocals.iter().filter(|reciprocal| **reciprocal != 0.0).count()
    }

    pub fn half_log_determinant(&self) -> f64 {
        -self.reciprocals.iter().filter(|r| **r != 0.0).map(|r| libm::log(*r)).sum::<f64>()
    }

    /// The square root of the last diagonal entry of the inverse.
    pub fn last_standard_error(&self) -> f64 {
        self.reciprocals[self.reciprocals.len() - 1]
    }

    /// Replaces v by the solution of U'x = v.
    #[inline]
    pub fn forward(&self, vector: &mut [f64]) {
        for (row, reciprocal) in self.reciprocals.iter().enumerate() {
            vector[row] *= reciprocal;
            let (done, rest) = vector.split_at_mut(row + 1);
            add_scaled(rest, -done[row], &self.upper.row(row)[row + 1..]);
        }
    }

    /// Replaces v by the solution of Ux = v.
    #[inline]
    pub fn backward(&self, vector: &mut [f64]) {
        for (row, reciprocal) in self.reciprocals.iter().enumerate().rev() {
            let known = dot(&self.upper.row(row)[row + 1..], &vector[row + 1..]);
            vector[row] = (vector[row] - known) * reciprocal;
        }
    }

    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut solution = vector.to_vec();
        self.forward(&mut solution);
        self.backward(&mut solution);
        solution
    }

    /// `scale` times the inverse of U, without the redundant columns: X times it is orthogonal.
    pub fn whitening(&self, scale: f64) -> Matrix {
        let size = self.reciprocals.len();
        let mut whitening = Matrix::zeros(size, self.rank());
        for (to, from) in (0..size).filter(|column| !self.is_redundant(*column)).enumerate() {
            let mut column = vec![0.0; size];
            column[from] = scale;
            self.backward(&mut column);
            column.iter().enumerate().for_each(|(row, value)| whitening.row_mut(row)[to] = *value);
        }
        whitening
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redundant_column_is_skipped_and_the_rest_are_solved() {
        let x = Matrix::from_rows(5, 4, |i, row| {
            let t = i as f64;
            row.copy_from_slice(&[1.0, t, 2.0 * t - 1.0, t * t]);
        });
        let gram = x.gram(&[0, 1, 2, 3, 4], None);
        let truth = [3.0, -2.0, 0.0, 0.5];
        let right: Vec<f64> = (0..4).map(|row| dot(gram.row(row), &truth)).collect();
        let cholesky = Cholesky::new(gram);
        assert!(cholesky.is_redundant(2) && cholesky.rank() == 3);
        assert!(cholesky.solve(&right).iter().zip(truth).all(|(a, b)| (a - b).abs() < 1e-12));
    }
}
