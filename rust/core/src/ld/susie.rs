//! The sum of single effects, from z-scores and LD (Wang et al. 2020; Zou et al. 2022).
//!
//! z is Normal(R b, R), and b is a sum of effects, each of which sits on exactly one variant.

use crate::Result;

const MOST_ROUNDS: usize = 100;
/// Of the evidence lower bound.
const TOLERANCE: f64 = 1e-3;
/// Between these, the search for the best prior variance starts.
const VARIANCES: [f64; 10] = [0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, f64::INFINITY];
const NEWTON_STEPS: usize = 20;

#[derive(Clone)]
pub struct Effect {
    /// What the other effects leave at each variant, or NaN for one that takes no part.
    pub z: Vec<f64>,
    /// Of its prior, on the scale of z. Zero makes the effect null.
    pub variance: f64,
    /// The z that it gives the variants.
    pub shadow: Vec<f64>,
    mean: Vec<f64>,
    /// For an effect anywhere, against none.
    log_factor: f64,
}

pub struct Fitted {
    /// Those that are not null, the strongest first.
    pub effects: Vec<Effect>,
    pub converged: bool,
}

/// Fits up to `most` effects, each in turn to what the others leave of `z`.
///
/// `times_ld` multiplies by R.
pub fn fit(
    z: &[f64],
    most: usize,
    mut times_ld: impl FnMut(&[f64]) -> Result<Vec<f64>>,
) -> Result<Fitted> {
    let count = most.min(z.iter().filter(|z| !z.is_nan()).count());
    let mut effects = vec![Effect::null(z.to_vec()); count];
    let mut bound = f64::NEG_INFINITY;
    let mut converged = false;
    for _ in 0..MOST_ROUNDS {
        let mut follows_null = false;
        for at in 0..count {
            let old = &effects[at];
            // A null effect would see just what the null one before it saw.
            if follows_null && old.is_null() {
                continue;
            }
            let others = |variant| explained(&effects, variant) - old.shadow[variant];
            let left: Vec<f64> = z.iter().enumerate().map(|(at, z)| z - others(at)).collect();
            let is_same = left.iter().zip(&old.z).all(|(x, y)| x.to_bits() == y.to_bits());
            if old.is_null() || !is_same {
                effects[at] = Effect::best(left, &mut times_ld)?;
            }
            follows_null = effects[at].is_null();
        }
        let previous = std::mem::replace(&mut bound, lower_bound(z, &effects));
        converged = bound - previous < TOLERANCE;
        if converged {
            break;
        }
    }
    effects.retain(|effect| !effect.is_null());
    effects.sort_by(|a, b| b.log_factor.total_cmp(&a.log_factor));
    Ok(Fitted { effects, converged })
}

impl Effect {
    fn null(z: Vec<f64>) -> Self {
        let zeros = vec![0.0; z.len()];
        Self { z, variance: 0.0, shadow: zeros.clone(), mean: zeros, log_factor: 0.0 }
    }

    fn is_null(&self) -> bool {
        self.variance == 0.0
    }

    /// With the prior variance that is likeliest.
    fn best(z: Vec<f64>, times_ld: impl FnOnce(&[f64]) -> Result<Vec<f64>>) -> Result<Self> {
        let evidence = Evidence::new(&z);
        let Some(best) = evidence.best() else {
            return Ok(Self::null(z));
        };
        let shrinkage = best.variance / (1.0 + best.variance);
        let posterior = |z: &f64| match z.is_nan() {
            true => 0.0,
            false => weight(z * z - evidence.top, shrinkage) / best.total * shrinkage * z,
        };
        let mean: Vec<f64> = z.iter().map(posterior).collect();
        let shadow = times_ld(&mean)?;
        Ok(Self { z, variance: best.variance, shadow, mean, log_factor: best.log_factor })
    }
}

fn explained(effects: &[Effect], variant: usize) -> f64 {
    effects.iter().map(|effect| effect.shadow[variant]).sum()
}

fn lower_bound(z: &[f64], effects: &[Effect]) -> f64 {
    let mut bound: f64 = effects.iter().map(|effect| effect.log_factor).sum();
    for (at, z) in z.iter().enumerate().filter(|(_, z)| !z.is_nan()) {
        let all = explained(effects, at);
        let part = |x: &Effect| x.mean[at] * (z - x.z[at] - (all - x.shadow[at]) / 2.0);
        bound += effects.iter().map(part).sum::<f64>();
    }
    bound
}

/// A variant's Bayes factor over the top one's, given how far its chi2 is `below` that.
fn weight(below: f64, shrinkage: f64) -> f64 {
    match below * shrinkage / 2.0 {
        ..-60.0 => 0.0,
        exponent => exponent.exp(),
    }
}

/// The chi2 of the variants that take part.
struct Evidence {
    top: f64,
    below: Vec<f64>,
}

/// One prior variance V. The likelihood rises with V while V + 1 is under the mean chi2.
#[derive(Clone, Copy)]
struct Trial {
    variance: f64,
    log_factor: f64,
    /// Of the variants' weights.
    total: f64,
    /// The posterior mean of chi2, less V + 1.
    excess: f64,
    /// The excess's derivative in V.
    slope: f64,
}

impl Evidence {
    fn new(z: &[f64]) -> Self {
        let chi2 = z.iter().filter(|z| !z.is_nan()).map(|z| z * z);
        let top = chi2.clone().fold(0.0, f64::max);
        Self { top, below: chi2.map(|chi2| chi2 - top).collect() }
    }

    fn at(&self, variance: f64) -> Trial {
        let shrinkage = variance / (1.0 + variance);
        let (mut total, mut first, mut second) = (0.0, 0.0, 0.0);
        for below in &self.below {
            let weight = weight(*below, shrinkage);
            total += weight;
            first += weight * below;
            second += weight * below * below;
        }
        let mean = first / total;
        let spread = second / total - mean * mean;
        let at_top = (shrinkage * self.top - variance.ln_1p()) / 2.0;
        Trial {
            variance,
            log_factor: (total / self.below.len() as f64).ln() + at_top,
            total,
            excess: self.top + mean - 1.0 - variance,
            slope: spread / 2.0 / (1.0 + variance).powi(2) - 1.0,
        }
    }

    /// None if no variance beats zero.
    fn best(&self) -> Option<Trial> {
        let grid = VARIANCES.map(|variance| self.at(variance.min(self.top)));
        let peaks =
            grid.array_windows().filter(|[low, high]| low.excess > 0.0 && high.excess <= 0.0);
        let height = |[low, high]: &[Trial; 2]| low.log_factor.max(high.log_factor);
        let [low, high] = peaks.max_by(|a, b| height(a).total_cmp(&height(b)))?;
        let mut trial = *high;
        let (mut low, mut high) = (low.variance, high.variance);
        for _ in 0..NEWTON_STEPS {
            if trial.excess.abs() < 1e-6 * trial.variance {
                break;
            }
            *(if trial.excess > 0.0 { &mut low } else { &mut high }) = trial.variance;
            let newton = trial.variance - trial.excess / trial.slope;
            let is_inside = trial.slope < 0.0 && low < newton && newton < high;
            trial = self.at(if is_inside { newton } else { low.midpoint(high) });
        }
        (trial.log_factor > 0.0).then_some(trial)
    }
}

/// For an LD matrix that has been formed. An effect of zero costs nothing.
pub fn times_symmetric(matrix: &[f64], effects: &[f64]) -> Vec<f64> {
    let mut products = vec![0.0; effects.len()];
    for (row, effect) in matrix.chunks_exact(effects.len()).zip(effects) {
        if *effect != 0.0 {
            products.iter_mut().zip(row).for_each(|(product, r)| *product += r * effect);
        }
    }
    products
}
