//! Newton steps that reuse the null model's Hessian for the covariates.
//!
//! A fit carries c, the weighted regression of g on the covariates Z, and works with a = g - Z c.
//! The information for BETA is the minimum over c of the sum of w a^2, so an error in c, and with
//! it the staleness of the Hessian, reaches the standard error only at second order.

use super::{Estimate, Null, Variant};
use crate::kernel::dense::{Matrix, add_scaled, dot};
use crate::kernel::logistic::{Point, Sums, pass};
use crate::scan::Status;
use crate::scan::basis::Basis;
use crate::scan::cholesky::Cholesky;
use crate::{Progress, Result};

const MAX_PASSES: usize = 16;
/// Converged when a step moves the log odds by less; the standard error moves by half as much.
const SETTLED: f64 = 6e-5;
/// The most that one step of BETA may move any sample's log odds.
const MAX_MOVE: f64 = 1.5;
/// Firth's penalty can use the null leverages only if the total weight is this many times the
/// number of covariates.
const WEIGHT_PER_COVARIATE: f64 = 40.0;
/// Float32 cannot resolve a variant when the covariates leave less than this share of its variance.
const NEARLY_COLLINEAR: f64 = 1e-3;

enum State {
    Running,
    Converged { se: f64 },
    Abandoned,
}

pub struct Quick<'a> {
    variant: &'a Variant,
    state: State,
    /// The null Hessian without the missing calls; `None` stands for the identity.
    hessian: Option<Cholesky>,
    beta: f64,
    shift: Vec<f64>,
    projection: Vec<f64>,
    leverage_scale: Option<f64>,
}

impl<'a> Quick<'a> {
    pub(super) fn new(null: &Null, basis: &Basis, variant: &'a Variant) -> Self {
        let width = null.whitening.columns();
        let hessian = (!variant.missing.is_empty()).then(|| {
            let at = variant.missing.iter().map(|sample| *sample as usize);
            let (rows, weights): (Vec<_>, Vec<_>) =
                at.map(|i| (null.informative.indices()[i], null.weights[i])).unzip();
            let lost = basis.rows.gram(&rows, Some(&weights)).sandwich(&null.whitening);
            let mut identity = Matrix::zeros(width, width);
            (0..width).for_each(|row| identity.row_mut(row)[row] = 1.0);
            Cholesky::new(identity.minus(&lost))
        });
        let called = 1.0 - variant.missing.len() as f64 / null.outcome.len() as f64;
        let heavy = called * null.total_weight >= WEIGHT_PER_COVARIATE * (width + 1) as f64;
        let feasible = variant.reach > 0.0 && (heavy || !variant.separates);
        Self {
            variant,
            state: if feasible { State::Running } else { State::Abandoned },
            hessian,
            beta: 0.0,
            shift: vec![0.0; width],
            projection: vec![0.0; width],
            leverage_scale: variant.separates.then_some(1.0),
        }
    }

    pub(super) fn estimate(&self) -> Option<Estimate> {
        let status = if self.variant.separates { Status::Firth } else { Status::Fitted };
        if let State::Converged { se } = self.state { Some((self.beta, se, status)) } else { None }
    }

    fn point(&self) -> Point<'_> {
        let Self { variant, beta, shift, projection, leverage_scale, .. } = self;
        Point {
            genotypes: &variant.genotypes,
            beta: *beta,
            shift,
            projection,
            leverage_scale: *leverage_scale,
        }
    }

    fn solve(&self, vector: &[f64]) -> Vec<f64> {
        self.hessian.as_ref().map_or_else(|| vector.to_vec(), |hessian| hessian.solve(vector))
    }

    fn step(&mut self, null: &Null, sums: Sums) {
        let [mut score, mut curvature, penalty_score, penalty_curvature] = sums.with_genotype;
        let [mut gradient, mut coupling, penalty_gradient, penalty_coupling] = sums.with_covariates;
        let correction = self.solve(&coupling);
        let stale = dot(&coupling, &correction) / curvature;
        if stale.is_nan() || 1.0 - stale < NEARLY_COLLINEAR {
            self.state = State::Abandoned;
            return;
        }
        let fisher = curvature * (1.0 - stale);
        if let Some(scale) = &mut self.leverage_scale {
            // The genotype's own share of a sample's leverage is w a^2 / information.
            let per_information = 1.0 / fisher;
            score += per_information * penalty_score;
            curvature += per_information * penalty_curvature + sums.extra[1];
            add_scaled(&mut gradient, per_information, &penalty_gradient);
            add_scaled(&mut coupling, per_information, &penalty_coupling);
            *scale = null.total_weight / sums.extra[0];
        }
        let response = self.solve(&coupling);
        let information = curvature - dot(&coupling, &response);
        let full = (score - dot(&response, &gradient)) / information;
        let limit = MAX_MOVE / self.variant.reach;
        let beta_step = full.clamp(-limit, limit);
        let mut shift_step = self.solve(&gradient);
        add_scaled(&mut shift_step, -beta_step, &response);

        self.beta += beta_step;
        add_scaled(&mut self.shift, 1.0, &shift_step);
        add_scaled(&mut self.shift, -beta_step, &self.projection);
        add_scaled(&mut self.projection, 1.0, &correction);

        // A unit step in whitened covariates moves a typical sample by sqrt(covariates / weight).
        let typical =
            (dot(&shift_step, &shift_step) * shift_step.len() as f64 / null.total_weight).sqrt();
        let moved = full.abs() * self.variant.reach + typical;
        if moved < SETTLED && stale < SETTLED && full.abs() * information.sqrt() < 1e-3 {
            self.state = State::Converged { se: 1.0 / fisher.sqrt() };
        }
    }
}

/// Steps every fit until it converges or is left to the exact method. No fit affects another.
pub(super) fn converge(null: &Null, fits: &mut [Quick], progress: &Progress) -> Result<()> {
    for _ in 0..MAX_PASSES {
        progress.check()?;
        let mut running: Vec<_> =
            fits.iter_mut().filter(|fit| matches!(fit.state, State::Running)).collect();
        if running.is_empty() {
            break;
        }
        let sums = pass(&null.samples, &running.iter().map(|fit| fit.point()).collect::<Vec<_>>());
        running.iter_mut().zip(sums).for_each(|(fit, sums)| fit.step(null, sums));
    }
    Ok(())
}
