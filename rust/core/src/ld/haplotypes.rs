//! The maximum-likelihood haplotype r2 of two variants, from unphased genotypes.

use std::f64::consts::TAU;

/// Counts of haplotypes at two variants.
#[derive(Clone, Copy, Debug)]
pub struct Haplotypes {
    pub total: f64,
    /// ALT alleles at each variant.
    pub alt: [f64; 2],
    /// Haplotypes known to have ALT at both.
    pub coupled: f64,
    /// Samples heterozygous at both, whose two haplotypes are unknown.
    pub ambiguous: f64,
}

impl Haplotypes {
    /// Adds haploid samples, which were counted as two equal haplotypes each.
    pub fn with_haploid(self, doubled: Self) -> Self {
        Self {
            total: self.total + doubled.total / 2.0,
            alt: [0, 1].map(|at| self.alt[at] + doubled.alt[at] / 2.0),
            coupled: self.coupled + doubled.coupled / 2.0,
            ambiguous: self.ambiguous,
        }
    }

    /// Whether r2 is above `threshold`. It is not if either variant is monomorphic.
    pub fn exceeds(&self, threshold: f64) -> bool {
        let [first, second] = self.alt;
        let variances = first * (self.total - first) * second * (self.total - second);
        let above = |phased: f64| {
            ((self.coupled + phased) * self.total - first * second).powi(2) > threshold * variances
        };
        // r2 is convex in the number phased, so the two extremes often settle it.
        variances > 0.0 && (above(0.0) || above(self.ambiguous)) && above(self.likeliest_phasing())
    }

    /// How many of the ambiguous samples carry both ALT alleles on one haplotype (Hill 1974).
    fn likeliest_phasing(&self) -> f64 {
        let h = self.ambiguous;
        if h == 0.0 {
            return 0.0;
        }
        // The known haplotypes, in units of h: ALT at both, at neither, and at only one.
        let both = self.coupled / h;
        let [left, right] = self.alt.map(|alt| (alt - self.coupled - h) / h);
        let neither = self.total / h - 2.0 - both - left - right;
        // With x the share phased, the likelihood is stationary where
        // x (left + 1 - x)(right + 1 - x) = (1 - x)(both + x)(neither + x).
        let (l, r) = (left + 1.0, right + 1.0);
        let cubic = [
            (both + neither - 1.0 - l - r) / 2.0,
            (l * r + both * neither - both - neither) / 2.0,
            -both * neither / 2.0,
        ];
        let (roots, count) = real_roots(cubic);
        let inside = roots[..count].iter().filter(|x| (-1e-7..=1.0 + 1e-7).contains(*x));
        let mut inside = inside.map(|x| x.clamp(0.0, 1.0)).peekable();
        let Some(first) = inside.next() else { return h * roots[0].clamp(0.0, 1.0) };
        if inside.peek().is_none() {
            return h * first;
        }
        let log_likelihood = |x: f64| {
            let term = |count: f64, frequency: f64| {
                if count > 1e-9 { count * libm::log(frequency) } else { 0.0 }
            };
            let known = term(both, both + x)
                + term(neither, neither + x)
                + term(left, l - x)
                + term(right, r - x);
            known + libm::log((both + x) * (neither + x) + (l - x) * (r - x))
        };
        h * inside
            .fold(first, |best, x| if log_likelihood(x) > log_likelihood(best) { x } else { best })
    }
}

/// The real roots of x^3 + a x^2 + b x + c, in ascending order, and how many there are.
fn real_roots([a, b, c]: [f64; 3]) -> ([f64; 3], usize) {
    let (q, r) = ((a * a - 3.0 * b) / 9.0, (2.0 * a * a * a - 9.0 * a * b + 27.0 * c) / 54.0);
    // The closed forms lose digits in a small root when the others are large; Newton restores them.
    let polish = |x: f64| {
        let step = (((x + a) * x + b) * x + c) / ((3.0 * x + 2.0 * a) * x + b);
        if step.abs() < 1e-3 { x - step } else { x }
    };
    if r * r < q * q * q {
        let angle = libm::acos(r / (q * q * q).sqrt());
        return (
            [0.0, -TAU, TAU]
                .map(|turn| polish(-2.0 * q.sqrt() * libm::cos((angle + turn) / 3.0) - a / 3.0)),
            3,
        );
    }
    let u = -libm::cbrt(r.abs() + (r * r - q * q * q).sqrt()).copysign(r);
    let v = if u == 0.0 { 0.0 } else { q / u };
    let (single, double) = (polish(u + v - a / 3.0), -(u + v) / 2.0 - a / 3.0);
    // On the border between the two cases the other two roots coincide.
    if (u - v).abs() < 1e-6 * u.abs() {
        ([single.min(double), single.max(double), 0.0], 2)
    } else {
        ([single; 3], 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn no_point_of_a_grid_is_likelier(known in prop::array::uniform4(prop_oneof![0u32..3, 0u32..400]), h in 1u32..200) {
            let ([both, left, right, neither], h) = (known.map(f64::from), f64::from(h));
            let total = both + left + right + neither + 2.0 * h;
            let counts = Haplotypes { total, alt: [both + left + h, both + right + h], coupled: both, ambiguous: h };
            let log_likelihood = |x: f64| {
                let f = [both + x, left + h - x, right + h - x, neither + x];
                let terms = known.iter().zip(f).filter(|pair| *pair.0 > 0).map(|(n, f)| f64::from(*n) * f.ln());
                terms.sum::<f64>() + h * (f[0] * f[3] + f[1] * f[2]).ln()
            };
            let found = log_likelihood(counts.likeliest_phasing());
            prop_assert!((0..=200).all(|step| log_likelihood(h * f64::from(step) / 200.0) <= found + 1e-6));
        }
    }
}
