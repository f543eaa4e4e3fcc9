//! The scores of a gene's columns, and their covariance after the covariates.

use super::columns::Member;
use crate::genotypes::Carriers;
use crate::kernel::dense::{Matrix, add_scaled, dot};
use crate::kernel::{multiversion, prefetch};
use crate::scan::cholesky::Cholesky;

/// Beyond this, a gene's covariance would take minutes to decompose, and is not formed.
pub const MOST_MEMBERS: usize = 5000;
/// Below this share of its sum of squares, what the covariates leave of a column is rounding.
const VANISHED: f64 = 1e-8;
const NOBODY: u32 = u32::MAX;
/// How many carriers ahead to ask for a person's row, which is seldom in cache.
const AHEAD: usize = 12;

/// A trait without any variant's effect. Each slice has an entry for every sample.
pub struct Null<'a> {
    design: &'a Matrix,
    /// Zero for those who are not analysed.
    pub(super) variances: &'a [f64],
    residuals: Option<&'a [f64]>,
    /// Of the design's weighted cross-products.
    factor: Cholesky,
}

/// Of a gene's members.
pub(super) struct Scores {
    /// NaN if the null has no residuals.
    pub values: Vec<f64>,
    /// NaN for a member that does not vary after the covariates.
    pub variances: Vec<f64>,
    /// Each member's part along the covariates, in orthonormal axes.
    explained: Matrix,
}

impl<'a> Null<'a> {
    pub fn new(design: &'a Matrix, variances: &'a [f64], residuals: Option<&'a [f64]>) -> Self {
        let rows: Vec<u32> = (0..design.rows() as u32).collect();
        let factor = Cholesky::new(design.gram(&rows, Some(variances)));
        Self { design, variances, residuals, factor }
    }

    pub(super) fn scores(&self, lists: &[Carriers], members: &[Member]) -> Scores {
        let mut explained = Matrix::zeros(members.len(), self.design.columns());
        let mut scores = Vec::with_capacity(members.len());
        let mut variances = Vec::with_capacity(members.len());
        for (at, (list, member)) in lists.iter().zip(members).enumerate() {
            let along = explained.row_mut(at);
            let [score, squares] = gather(self, list, member, along);
            self.factor.forward(along);
            let left = squares - dot(along, along);
            scores.push(score);
            variances.push(if left > VANISHED * squares { left } else { f64::NAN });
        }
        Scores { values: scores, variances, explained }
    }

    /// Below the diagonal only. `latest` is scratch space from [`Null::scratch`].
    pub(super) fn covariances(
        &self,
        lists: &[Carriers],
        members: &[Member],
        scores: &Scores,
        latest: &mut [u32],
    ) -> Matrix {
        // Few people carry two variants, so each person's earlier ones are chained together.
        let mut chains: Vec<Link> = Vec::with_capacity(lists.iter().map(Carriers::len).sum());
        let mut products = Matrix::zeros(members.len(), members.len());
        for (at, (list, member)) in lists.iter().zip(members).enumerate() {
            let row = products.row_mut(at);
            for (sample, dosage) in filled(list, member) {
                let earlier = std::mem::replace(&mut latest[sample], chains.len() as u32);
                let mut next = earlier;
                while let Some(link) = chains.get(next as usize) {
                    row[link.member as usize] += self.variances[sample] * dosage * link.dosage;
                    next = link.earlier;
                }
                chains.push(Link { member: at as u32, earlier, dosage });
            }
            for (other, product) in row.iter_mut().enumerate().take(at) {
                *product -= dot(scores.explained.row(at), scores.explained.row(other));
            }
        }
        lists.iter().flat_map(|list| &list.samples).for_each(|at| latest[*at as usize] = NOBODY);
        products
    }

    pub(super) fn scratch(&self) -> Vec<u32> {
        vec![NOBODY; self.variances.len()]
    }
}

struct Link {
    member: u32,
    earlier: u32,
    dosage: f64,
}

/// With a missing call at the mean.
#[inline(always)]
fn filled(list: &Carriers, member: &Member) -> impl Iterator<Item = (usize, f64)> {
    let mean = 2.0 * member.frequency;
    list.dosages()
        .map(move |(at, dosage)| (at as usize, if dosage.is_nan() { mean } else { dosage }))
}

multiversion! {
    /// Returns the score and the weighted sum of squares, and adds the weighted design to `along`.
    fn gather(null: &Null, list: &Carriers, member: &Member, along: &mut [f64]) -> [f64; 2] {
        let [mut score, mut squares] = [0.0; 2];
        let fetch = |sample: &u32| {
            let at = *sample as usize;
            prefetch(null.design.row(at));
            prefetch(&null.variances[at..=at]);
            prefetch(null.residuals.map_or(&[][..], |residuals| &residuals[at..=at]));
        };
        list.samples.iter().take(AHEAD).for_each(fetch);
        for (at, (sample, dosage)) in filled(list, member).enumerate() {
            list.samples.get(at + AHEAD).inspect(|sample| fetch(sample));
            let weighted = dosage * null.variances[sample];
            score += dosage * null.residuals.map_or(f64::NAN, |residuals| residuals[sample]);
            squares += dosage * weighted;
            add_scaled(along, weighted, null.design.row(sample));
        }
        [score, squares]
    }
}
