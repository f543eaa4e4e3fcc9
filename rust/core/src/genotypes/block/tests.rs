use proptest::prelude::*;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::genotypes::Split;
use crate::testing::{random_block, seeded};

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn selected_samples_keep_their_genotypes(
        seed: u64, dosages: bool,
        keep in (0.0..=1.0).prop_flat_map(|p| prop::collection::vec(prop::bool::weighted(p), 1..600)),
    ) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (block, rows) = random_block(&mut rng, 6, keep.len(), dosages);
        let subset = Subset::new(keep.iter().copied());
        let lists = Block::from_lists(Split::all_dense(block.clone()).list_more(600).lists, keep.len());
        let selected = [block.select(&subset), lists.select(&subset)];
        for (row, all) in selected.iter().flat_map(|block| block.rows().zip(&rows)) {
            let expected: Vec<f64> = all.iter().zip(&keep).filter(|p| *p.1).map(|p| *p.0).collect();
            prop_assert_eq!(format!("{:?}", row.to_floats()), format!("{expected:?}"));
            let called = || expected.iter().filter(|g| !g.is_nan());
            let tally = row.tally();
            prop_assert_eq!(tally.called as usize, called().count());
            prop_assert_eq!(tally.alleles(), called().sum::<f64>());
            prop_assert_eq!(row.missing().len(), expected.len() - called().count());
        }
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn transposing_swaps_variants_and_samples(seed: u64, variants in 1usize..100, samples in 1usize..400) {
        let (block, rows) = random_block(&mut Xoshiro256PlusPlus::seed_from_u64(seed), variants, samples, false);
        let transposed = Block::transposed(&block.rows().collect::<Vec<_>>(), 0..samples);
        for (sample, calls) in transposed.rows().enumerate() {
            let expected: Vec<f64> = rows.iter().map(|row| row[sample]).collect();
            prop_assert_eq!(format!("{:?}", calls.to_floats()), format!("{expected:?}"));
        }
    }
}

#[test]
fn tallies_follow_the_rows_as_a_block_changes() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let check = |block: &Block| {
        assert_eq!(block.tallies(), Vec::from_iter(block.rows().map(|row| row.tally())));
    };
    for dosages in [false, true] {
        let mut block = random_block(&mut rng, 6, 200, dosages).0;
        check(&block);
        let taken = block.take(&[4, 1]);
        check(&taken);
        block.append(&taken);
        check(&block);
        block.draw_missing(&mut rng);
        check(&block);
    }
}

#[test]
fn uncertain_dosages_give_missing_calls() {
    let block = Block::from_floats(&[0.05, 0.5, 0.95, 1.2, 1.95], 1, 5).unwrap();
    assert_eq!(format!("{:?}", block.calls().row(0).to_floats()), "[0.0, NaN, 1.0, NaN, 2.0]");
}

#[test]
fn values_outside_the_scale_are_refused() {
    assert!(Block::from_floats(&[2.5], 1, 1).is_none());
    assert!(Block::from_counts(&[3], 1, 1).is_none());
}
