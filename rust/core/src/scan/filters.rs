//! Variant filters, applied to each block as it is read.

use super::fit::Alleles;
use super::{Design, hardy_weinberg};
use crate::genotypes::{Block, Subset};

/// Thresholds with PLINK's meanings. A variant exactly at one passes.
#[derive(Clone, Copy, Default)]
pub struct Filters {
    /// The largest share of missing calls.
    pub geno: Option<f64>,
    pub hwe: Option<f64>,
    pub maf: Option<f64>,
    pub mac: Option<f64>,
    pub min_info: Option<f64>,
}

/// The first filter that a variant fails, in the order that PLINK applies them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Exclusion {
    Geno,
    Hwe,
    Maf,
    Mac,
    Info,
}

impl Exclusion {
    pub const NAMES: [&str; 5] = ["geno", "hwe", "maf", "mac", "min_info"];
}

/// Slack for thresholds such as 0.1 that binary fractions cannot hit.
const SLACK: f64 = 1e-12;

pub(super) struct Screen {
    filters: Filters,
    kept: Subset,
    haploid: Subset,
    /// Frequencies count founders only, as in PLINK, unless there are none.
    founders: Subset,
    haploid_founders: Subset,
}

impl Screen {
    pub fn new(design: &Design) -> Self {
        let subset = |test: &dyn Fn(usize) -> bool| {
            Subset::new(design.kept.iter().enumerate().map(|(sample, kept)| *kept && test(sample)))
        };
        let no_founders = subset(&|sample| design.founders[sample]).is_empty();
        let founder = |sample: usize| no_founders || design.founders[sample];
        Self {
            filters: design.filters,
            kept: subset(&|_| true),
            haploid: subset(&|sample| design.haploid[sample]),
            founders: subset(&founder),
            haploid_founders: subset(&|sample| founder(sample) && design.haploid[sample]),
        }
    }

    pub fn judge(&self, block: &Block) -> Vec<Option<Exclusion>> {
        let Filters { geno, hwe, maf, mac, min_info } = self.filters;
        let mut exclusions = vec![None; block.len()];
        let mut apply = |reason, passes: &dyn Fn(usize) -> bool| {
            for (variant, exclusion) in exclusions.iter_mut().enumerate() {
                if exclusion.is_none() && !passes(variant) {
                    *exclusion = Some(reason);
                }
            }
        };
        if let Some(most) = geno {
            let kept = block.select(&self.kept);
            let total = self.kept.len() as f64;
            apply(Exclusion::Geno, &|v| {
                total - f64::from(kept.tallies()[v].called) <= (most + SLACK) * total
            });
        }
        if [hwe, maf, mac, min_info].iter().all(Option::is_none) {
            return exclusions;
        }
        let (founders, haploid) =
            (block.select(&self.founders), block.select(&self.haploid_founders));
        if let Some(least) = hwe {
            let calls = [founders.calls(), haploid.calls()];
            let [all, single] = calls.each_ref().map(|calls| calls.tallies());
            apply(Exclusion::Hwe, &|v| {
                let [reference, _, alt] = single[v].genotype_counts();
                let diploid = all[v].without(&single[v]).genotype_counts();
                hardy_weinberg::p_value(diploid, [reference, alt], least) >= least
            });
        }
        let pairs = founders.tallies().iter().zip(haploid.tallies());
        let alleles: Vec<_> = pairs.map(|(all, single)| Alleles::new(all, Some(single))).collect();
        if let Some(least) = maf {
            apply(Exclusion::Maf, &|v| {
                alleles[v].minor() / alleles[v].total.max(1.0) >= least - SLACK
            });
        }
        if let Some(least) = mac {
            apply(Exclusion::Mac, &|v| alleles[v].minor() >= least);
        }
        if let Some(least) = min_info {
            // A monomorphic variant has no INFO, and PLINK keeps it.
            apply(Exclusion::Info, &|v| alleles[v].info.is_nan() || alleles[v].info >= least);
        }
        exclusions
    }

    pub fn haploid_heterozygotes(&self, block: &Block) -> u64 {
        if self.haploid.is_empty() {
            return 0;
        }
        let haploid = block.select(&self.haploid);
        haploid.calls().tallies().iter().map(|tally| u64::from(tally.genotype_counts()[1])).sum()
    }
}
