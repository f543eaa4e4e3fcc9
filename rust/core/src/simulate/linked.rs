//! Variants in linkage disequilibrium, from haplotypes that are mosaics of ancestors.
//!
//! The ancestors stand on a circle, and a variant's ALT allele is carried by an arc of them, so
//! variants whose arcs overlap are in LD. Each haplotype takes a new ancestor at regular intervals
//! of its own, which makes LD decay with distance and needs no state from earlier variants.

use super::scramble;
use crate::genotypes::pack_counts;
use crate::kernel::multiversion;

pub struct Linkage {
    /// Each variant's segment: no haplotype recombines within one.
    segments: Vec<u32>,
    /// Where each variant's arc starts, on a circle of 2^16 ancestors.
    starts: Vec<u16>,
}

impl Linkage {
    pub fn new(segments: Vec<u32>, starts: Vec<u16>) -> Self {
        Self { segments, starts }
    }

    pub(super) fn covers(&self, variants: usize) -> bool {
        self.segments.len() == variants && self.starts.len() == variants
    }

    pub(super) fn ancestry(&self, samples: usize, key: u64) -> Ancestry<'_> {
        Ancestry {
            linkage: self,
            key,
            segment: None,
            ancestors: vec![0; 2 * samples],
            counts: vec![0; samples],
        }
    }
}

/// Every haplotype's ancestor in the segment last used.
pub(super) struct Ancestry<'a> {
    linkage: &'a Linkage,
    key: u64,
    segment: Option<u32>,
    /// All first haplotypes, then all second ones.
    ancestors: Vec<u16>,
    counts: Vec<i8>,
}

impl Ancestry<'_> {
    pub fn fill(&mut self, variant: usize, frequency: f64, bytes: &mut [u8]) {
        let segment = self.linkage.segments[variant];
        if self.segment.replace(segment) != Some(segment) {
            draw_ancestors(scramble(self.key), segment, &mut self.ancestors);
        }
        let width = (frequency * 65536.0).round() as u16;
        count_carriers(&self.ancestors, self.linkage.starts[variant], width, &mut self.counts);
        pack_counts(&self.counts, bytes);
    }
}

#[inline(always)]
fn hash(value: u32) -> u32 {
    let value = (value ^ (value >> 16)).wrapping_mul(0x85EB_CA6B);
    let value = (value ^ (value >> 13)).wrapping_mul(0xC2B2_AE35);
    value ^ (value >> 16)
}

multiversion! {
    fn draw_ancestors(key: u64, segment: u32, ancestors: &mut [u16]) {
        for (haplotype, ancestor) in (0u32..).zip(ancestors) {
            let identity = hash(hash(haplotype ^ key as u32) ^ (key >> 32) as u32);
            // A haplotype keeps an ancestor for 2, 8, 32 or 128 segments, from an offset of its identity.
            let tract = segment.wrapping_add(identity >> 25) >> (1 + 2 * (identity & 3));
            *ancestor = hash(identity ^ hash(tract)) as u16;
        }
    }
}

multiversion! {
    fn count_carriers(ancestors: &[u16], start: u16, width: u16, counts: &mut [i8]) {
        let (first, second) = ancestors.split_at(counts.len());
        let carries = |ancestor: &u16| i8::from(ancestor.wrapping_sub(start) < width);
        for (count, (first, second)) in counts.iter_mut().zip(first.iter().zip(second)) {
            *count = carries(first) + carries(second);
        }
    }
}
