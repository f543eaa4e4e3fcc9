use proptest::prelude::*;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::scan::testing::{CompleteCases, Study, genotypes, noise, times};
use crate::scan::{Fit, Status, tails};
use crate::testing::seeded;

/// Against the normal equations, to the precision that the scan promises.
fn assert_least_squares(fit: &Fit, cases: &CompleteCases) {
    let samples = cases.samples.len();
    let last = cases.design[0].len() - 1;
    let inverse = cases.inverse_information(&vec![1.0; samples]);
    let slopes = times(&inverse, &cases.cross(&cases.outcome));
    let fitted = times(&cases.design, &slopes);
    let squares: f64 = fitted.iter().zip(&cases.outcome).map(|(a, y)| (y - a).powi(2)).sum();
    let df = (samples - last - 1) as f64;
    let se = (squares / df * inverse[last][last]).sqrt();
    let alleles: f64 = cases.design.iter().map(|row| row[last]).sum();

    assert_eq!(fit.status, Status::Fitted);
    assert_eq!(fit.samples as usize, samples);
    assert!((fit.frequency - alleles / (2 * samples) as f64).abs() < 1e-12);
    assert!((fit.beta - slopes[last]).abs() < 1e-6 * se, "{fit:?} {}", slopes[last]);
    assert!((fit.se / se - 1.0).abs() < 1e-6, "{fit:?} {se}");
    assert!((fit.spread * inverse[last][last] - 1.0).abs() < 1e-6, "{fit:?}");
    assert_eq!(fit.log10p, tails::student(fit.beta / fit.se, df));
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn fits_match_the_normal_equations(
        seed: u64, samples in 100usize..4000, covariates in 0usize..6, dosages: bool,
    ) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let genotypes = genotypes(&mut rng, samples, dosages);
        let covariates: Vec<_> = (0..covariates).map(|_| noise(&mut rng, samples, 0.01)).collect();
        // Mostly observed traits share their products, and a mostly missing one does not.
        let mut traits = [0.0, 0.05, 0.2, 0.7].map(|missing| noise(&mut rng, samples, missing));
        for values in &mut traits {
            for cause in covariates.iter().chain([&genotypes[0]]) {
                values.iter_mut().zip(cause).for_each(|(y, x)| *y += x);
            }
        }
        let study = Study { genotypes, covariates, traits: traits.into(), ..Study::default() };
        study.fits().iter().for_each(|(fit, cases)| assert_least_squares(fit, cases));
    }
}

#[test]
fn a_variant_that_a_covariate_nearly_explains_keeps_its_precision() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let genotypes = genotypes(&mut rng, 2000, false);
    for distance in [1e-1, 1e-2, 1e-3] {
        let pairs = genotypes[0].iter().zip(noise(&mut rng, 2000, 0.0));
        let study = Study {
            covariates: vec![pairs.map(|(g, error)| g + distance * error).collect()],
            traits: vec![noise(&mut rng, 2000, 0.1)],
            genotypes: genotypes.clone(),
            ..Study::default()
        };
        study.fits().iter().for_each(|(fit, cases)| assert_least_squares(fit, cases));
    }
}

#[test]
fn two_groups_of_two_give_the_t_test() {
    let study = Study {
        genotypes: vec![vec![0.0, 0.0, 1.0, 1.0]],
        traits: vec![vec![1.0, 3.0, 6.0, 8.0]],
        ..Study::default()
    };
    let fit = study.scan().fits[0];
    assert!((fit.beta - 5.0).abs() < 1e-6);
    assert!((fit.se - 2f64.sqrt()).abs() < 1e-6);
    // With two degrees of freedom, P is 1 - t / sqrt(t^2 + 2).
    assert!((fit.p() - (1.0 - (12.5f64 / 14.5).sqrt())).abs() < 1e-6);
}

#[test]
fn a_fit_that_cannot_be_made_says_why() {
    const NAN: f64 = f64::NAN;
    let covariate = [0.0, 1.0, 2.0, 0.0, 1.0, 1.0];
    let calls = [2.0, 1.0, 0.0, 0.0, 1.0, 0.0];
    let values = [0.3, 1.9, -0.4, 2.2, 0.8, -1.0];
    for (genotypes, values, status) in [
        ([1.0; 6], values, Status::Monomorphic),
        (covariate, values, Status::Collinear),
        ([2.0, 1.0, NAN, 0.0, NAN, NAN], values, Status::TooFewSamples),
        ([NAN; 6], values, Status::TooFewSamples),
        (calls, [4.0; 6], Status::ConstantTrait),
        (calls, covariate, Status::ConstantTrait),
    ] {
        let study = Study {
            genotypes: vec![genotypes.into()],
            covariates: vec![covariate.into()],
            traits: vec![values.into()],
            ..Study::default()
        };
        let fit = study.scan().fits[0];
        assert_eq!(fit.status, status);
        assert!([fit.beta, fit.se, fit.log10p, fit.spread].iter().all(|x| x.is_nan()));
    }
}
