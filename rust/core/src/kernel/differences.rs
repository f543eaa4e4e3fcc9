//! G'X for calls in LD: a similar variant's sums, and the rows of the samples in which they differ.

use super::calls::{self, Calls};
use super::gather::{Term, add_rows};
use super::limbs::Limbs;
use super::product::Table;
use super::shorts::WIDTH;
use super::tree::{Minor, Origin, SKETCH_WORDS, Tree};
use super::vectors::prefetch_far;
use super::{Level, Simd, multiversion};

/// Words of calls taken at a time: one for each bit of a mask. Their samples' rows stay in cache.
const STRETCH: usize = u64::BITS as usize;
type Stretch = [u64; STRETCH];

/// The mean difference between two variants' calls under which this beats the dense product.
///
/// `None` if the dense product is too cheap to look for anything better.
pub(super) fn break_even(simd: Simd, limbs: &Limbs) -> Option<f64> {
    // Rough costs, in cycles.
    const TO_LINK: f64 = 4000.0;
    const TO_COMPARE: f64 = 0.1;
    const TO_LIST: f64 = 6.0;
    const TO_GATHER: f64 = 5.0;
    let limbs_a_cycle = match simd.0 {
        Level::Portable => 16.0,
        Level::Avx2 => 50.0,
        Level::Avx512 => 100.0,
    };
    let saved = limbs.count() as f64 / limbs_a_cycle - TO_COMPARE;
    let is_worth =
        limbs.samples >= 32 * SKETCH_WORDS && saved * limbs.samples as f64 > 2.0 * TO_LINK;
    is_worth.then(|| saved / (TO_LIST + TO_GATHER * limbs.shorts.groups() as f64))
}

pub(super) fn product(simd: Simd, tree: &Tree, limbs: &Limbs) -> Table {
    let (roots, linked): (Vec<_>, Vec<_>) =
        tree.links.iter().partition(|(_, origin)| matches!(origin, Origin::Dense));
    let dense: Vec<Calls> = roots.iter().map(|(row, _)| tree.rows[*row].calls).collect();
    let dense = calls::product(simd, &dense, 2, limbs);
    let mut table = Table::zeros(tree.rows.len(), limbs);
    for (at, (row, _)) in roots.iter().enumerate() {
        table.add(*row, dense.row(at).enumerate());
    }
    if linked.is_empty() {
        return table;
    }
    // From the sums of ALT alleles to those of minor alleles, or back.
    let turn = |row: usize, sums: &mut [i64]| {
        if tree.rows[row].is_flipped {
            sums.iter_mut().zip(limbs.totals()).for_each(|(sum, total)| *sum = 2 * total - *sum);
        }
    };
    let differences = sum_differences(tree, &linked, limbs);
    let mut sums = vec![0; limbs.columns.len()];
    for ((row, origin), shorts) in linked.iter().zip(differences.chunks(limbs.shorts.groups())) {
        sums.fill(0);
        if let Origin::Row(origin) = *origin {
            sums.iter_mut().zip(table.row(origin)).for_each(|(sum, known)| *sum = known);
            turn(origin, &mut sums);
        }
        limbs.shorts.by_column(shorts.as_flattened()).for_each(|(column, sum)| sums[column] += sum);
        turn(*row, &mut sums);
        table.add(*row, sums.iter().copied().enumerate());
    }
    table
}

/// By link and group of shorts: the row's minor alleles less its origin's, times the shorts.
fn sum_differences(tree: &Tree, links: &[(usize, Origin)], limbs: &Limbs) -> Vec<[i64; WIDTH]> {
    let groups = limbs.shorts.groups();
    let mut totals = vec![[0; WIDTH]; links.len() * groups];
    let mut is_used = vec![false; tree.rows.len()];
    for (row, origin) in links {
        is_used[*row] = true;
        if let Origin::Row(origin) = origin {
            is_used[*origin] = true;
        }
    }
    let mut alleles = vec![[0; STRETCH]; tree.rows.len()];
    let mut found = Differences::new();
    let words = 2 * limbs.steps();
    for first in (0..words).step_by(STRETCH) {
        let length = STRETCH.min(words - first);
        for row in (0..tree.rows.len()).filter(|row| is_used[*row]) {
            write_alleles(&tree.rows[row], first, &mut alleles[row][..length]);
            alleles[row][length..].fill(0);
        }
        found.ends.truncate(1);
        let rows_of = |group| &limbs.by_sample(group)[32 * first..][..32 * length];
        // Rows are wanted in no order, so each link brings a share of the next ones into cache.
        let shares_of = |group| rows_of(group).chunks((32 * length).div_ceil(links.len()));
        let mut shares = shares_of(0);
        for (row, origin) in links {
            prefetch_far(shares.next().unwrap_or_default());
            let origin = if let Origin::Row(at) = origin { &alleles[*at] } else { &[0; STRETCH] };
            found.push(&alleles[*row], origin);
        }
        for group in 0..groups {
            let rows = rows_of(group);
            let mut shares =
                (group + 1 < groups).then(|| shares_of(group + 1)).into_iter().flatten();
            for (link, [start, end]) in found.ends.array_windows().enumerate() {
                prefetch_far(shares.next().unwrap_or_default());
                add_rows(rows, &found.terms[*start..*end], &mut totals[link * groups + group]);
            }
        }
    }
    totals
}

multiversion! {
    fn write_alleles(row: &Minor, first: usize, alleles: &mut [u64]) {
        let (words, later) = row.calls.words[first..].split_at(alleles.len());
        prefetch_far(&later[..later.len().min(STRETCH)]);
        for (alleles, word) in alleles.iter_mut().zip(words) {
            *alleles = row.alleles(*word);
        }
    }
}

/// The alleles that several rows gain or lose over one stretch, one row after another.
struct Differences {
    terms: Vec<Term>,
    /// Zero, and then where each row's end.
    ends: Vec<usize>,
    queue: Queue,
}

/// Words with differences still to list: those bits, and the word's place. It wraps round.
type Queue = [(u64, usize); QUEUE];
const QUEUE: usize = 2 * STRETCH;
/// Enough for every allele of a stretch to differ.
type Room = [Term; 64 * STRETCH];

impl Differences {
    fn new() -> Self {
        Self { terms: Vec::new(), ends: vec![0], queue: [(0, 0); _] }
    }

    fn push(&mut self, row: &Stretch, origin: &Stretch) {
        let start = self.ends[self.ends.len() - 1];
        self.terms.resize(self.terms.len().max(start + 64 * STRETCH), Term::default());
        let room = self.terms[start..].first_chunk_mut().expect("it has just grown");
        self.ends.push(start + list(row, origin, &mut self.queue, room));
    }
}

multiversion! {
    /// A word gives one bit, and goes to the back of the queue if it has more. Taking all its bits
    /// at once would cost a mispredicted branch for most words.
    fn list(row: &Stretch, origin: &Stretch, queue: &mut Queue, out: &mut Room) -> usize {
        let mut listed = 0;
        let mut queued = 0;
        let mut take = |queue: &mut Queue, bits: u64, place: usize| {
            let bit = bits.trailing_zeros();
            let is_gain = row[place % STRETCH].wrapping_shr(bit) & 1;
            out[listed % out.len()] = Term::new(32 * place as u32 + bit / 2, 2 * is_gain as i16 - 1);
            listed += 1;
            let rest = bits & bits.wrapping_sub(1);
            queue[queued % QUEUE] = (rest, place);
            queued += usize::from(rest != 0);
            queued
        };
        let mut differing = 0u64;
        for place in 0..STRETCH {
            differing |= u64::from(row[place] != origin[place]) << place;
        }
        let mut end = 0;
        while differing != 0 {
            let place = differing.trailing_zeros() as usize;
            end = take(queue, row[place] ^ origin[place], place);
            differing &= differing - 1;
        }
        let mut next = 0;
        while next < end {
            let (bits, place) = queue[next % QUEUE];
            end = take(queue, bits, place);
            next += 1;
        }
        listed
    }
}
