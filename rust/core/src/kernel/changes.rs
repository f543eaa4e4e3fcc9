//! Lists the minor alleles that each linked variant gains or loses against its origin.

use std::ops::Range;

use super::multiversion;
use super::tree::{Minor, Origin};
use super::vectors::prefetch_far;

/// Words of calls taken at a time: one for each bit of a mask. Their samples' rows stay in cache.
pub(super) const STRETCH: usize = u64::BITS as usize;
type Stretch = [u64; STRETCH];

/// One allele: twice its sample's place in the stretch, and one more if it is gained.
#[derive(Clone, Copy, Default)]
pub(super) struct Change(u16);

impl Change {
    #[inline(always)]
    pub fn sample(self) -> usize {
        usize::from(self.0 / 2)
    }

    #[inline(always)]
    pub fn is_gain(self) -> bool {
        self.0 % 2 == 1
    }
}

/// Those of one stretch, one link after another.
#[derive(Clone, Default)]
pub(super) struct Changes {
    all: Vec<Change>,
    /// Zero, and then the end of each link's changes.
    ends: Vec<usize>,
}

/// Enough for every allele of a stretch to differ.
type Room = [Change; 64 * STRETCH];

impl Changes {
    #[inline(always)]
    pub fn by_link(&self) -> impl Iterator<Item = &[Change]> {
        self.ends.array_windows().map(|[start, end]| &self.all[*start..*end])
    }

    /// Has `fill` write the next link's changes, and say how many they are.
    #[inline(always)]
    fn push(&mut self, fill: impl FnOnce(&mut Room) -> usize) {
        let start = self.ends[self.ends.len() - 1];
        self.all.resize(self.all.len().max(start + 64 * STRETCH), Change::default());
        let room = self.all[start..].first_chunk_mut().expect("it has just grown");
        self.ends.push(start + fill(room));
    }
}

multiversion! {
    /// Fills `found` with the changes in each stretch of `words`.
    pub(super) fn find(
        rows: &[Minor],
        links: &[(usize, Origin)],
        words: Range<usize>,
        found: &mut Vec<Changes>,
    ) {
        found.resize(words.len().div_ceil(STRETCH), Changes::default());
        found.iter_mut().for_each(|changes| changes.ends.resize(1, 0));
        let mut own = [0; STRETCH];
        let mut other = [0; STRETCH];
        for (link, (row, origin)) in links.iter().enumerate() {
            let (next, _) = links[(link + 1) % links.len()];
            for (first, changes) in words.clone().step_by(STRETCH).zip(&mut *found) {
                let stretch = first..words.end.min(first + STRETCH);
                prefetch_far(&rows[next].calls.words[stretch.clone()]);
                load_stretch(&rows[*row], stretch.clone(), &mut own);
                match origin {
                    Origin::Row(at) => load_stretch(&rows[*at], stretch, &mut other),
                    _ => other.fill(0),
                }
                changes.push(#[inline(always)] |room| list(&own, &other, room));
            }
        }
    }
}

/// Zeros pad a short stretch.
#[inline(always)]
fn load_stretch(row: &Minor, words: Range<usize>, alleles: &mut Stretch) {
    let words = &row.calls.words[words];
    match words.as_array() {
        Some(whole) => row.write_alleles(whole, alleles),
        None => {
            let padded = std::array::from_fn(|at| words.get(at).copied().unwrap_or_default());
            row.write_alleles(&padded, alleles);
            alleles[words.len()..].fill(0);
        }
    }
}

/// Each round takes one bit from every word that has any left. Taking all of a word's bits at once
/// would cost a mispredicted branch for most words.
#[inline(always)]
fn list(row: &Stretch, origin: &Stretch, out: &mut Room) -> usize {
    let mut left = [0; STRETCH];
    let mut places = 0u64;
    for place in 0..STRETCH {
        left[place] = row[place] ^ origin[place];
        places |= u64::from(left[place] != 0) << place;
    }
    let mut listed = 0;
    while places != 0 {
        let mut round = places;
        while round != 0 {
            let place = round.trailing_zeros() as usize;
            round &= round - 1;
            let bits = left[place];
            let bit = bits.trailing_zeros();
            let is_gain = row[place].wrapping_shr(bit) as usize & 1;
            out[listed % out.len()] = Change(((64 * place + bit as usize) & !1 | is_gain) as u16);
            listed += 1;
            left[place] = bits & bits.wrapping_sub(1);
            places ^= u64::from(left[place] == 0) << place;
        }
    }
    listed
}
