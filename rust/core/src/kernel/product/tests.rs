use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::genotypes::Split;
use crate::kernel::limbs::{CHUNK_STEPS, STEP};
use crate::kernel::tree::{Minor, Origin};
use crate::testing::{random_block, seeded};

/// Integers by sample and column, over the whole range that limbs allow.
fn random_columns(
    rng: &mut impl RngExt,
    samples: usize,
    depths: &[usize],
) -> (Limbs, Vec<Vec<i32>>) {
    let mut draw = |depth: &usize| {
        let largest = 127 << (8 * (depth - 1));
        rng.random_range(-largest..=largest)
    };
    let rows: Vec<Vec<i32>> =
        (0..samples).map(|_| depths.iter().map(&mut draw).collect()).collect();
    (Limbs::new(samples, depths, |sample, out| out.copy_from_slice(&rows[sample])), rows)
}

/// One variant's sums, a term at a time. `fill` is in the row's unit.
fn plain_sums(genotypes: &[f64], unit: u32, fill: u32, columns: &[Vec<i32>]) -> Vec<f64> {
    let value = |g: &f64| if g.is_nan() { i128::from(fill) } else { (g * f64::from(unit)) as i128 };
    let sum = |at: usize| -> i128 {
        genotypes.iter().zip(columns).map(|(g, row)| value(g) * i128::from(row[at])).sum()
    };
    (0..columns[0].len()).map(|at| sum(at) as f64).collect()
}

fn sums_of(products: &Products, variant: usize) -> Vec<f64> {
    (0..products.table.columns).map(|column| products.get(variant, column, None)).collect()
}

/// Each variant is an earlier one, perhaps with its alleles swapped, and with some calls redrawn.
fn linked_calls(rng: &mut impl RngExt, variants: usize, samples: usize) -> Vec<Vec<f64>> {
    let mut rows = vec![vec![0.0; samples]];
    for _ in 0..variants {
        let mut row = rows[rng.random_range(0..rows.len())].clone();
        let redrawn = [0.0, 0.01, 0.05, 1.0][rng.random_range(0..4)];
        let is_swapped = rng.random_bool(0.3);
        for call in &mut row {
            if rng.random_bool(redrawn) {
                *call = [0.0, 0.0, 1.0, 2.0, f64::NAN][rng.random_range(0..5)];
            }
            *call = if is_swapped { 2.0 - *call } else { *call };
        }
        rows.push(row);
    }
    rows.split_off(1)
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn dense_blocks_and_lists_give_the_exact_sums(
        seed: u64, samples in 1usize..7000, variants in 1usize..10, dosages: bool,
        depths in prop::collection::vec(1usize..=4, 1..30),
    ) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (dense, genotypes) = random_block(&mut rng, variants, samples, dosages);
        let (limbs, columns) = random_columns(&mut rng, samples, &depths);
        let lists = Split::all_dense(dense.clone()).list_more(samples).lists;
        for block in [dense, Block::from_lists(lists, samples)] {
            let units: Vec<u32> = block.rows().map(|row| row.unit()).collect();
            for simd in Simd::available() {
                let products = Products::new(simd, &block, &units, &limbs);
                for (variant, unit) in units.iter().enumerate() {
                    let expected = plain_sums(&genotypes[variant], *unit, *unit, &columns);
                    prop_assert_eq!(sums_of(&products, variant), expected);
                }
            }
        }
    }

    #[test]
    fn any_tree_of_differences_gives_the_exact_sums(
        seed: u64, samples in 1024usize..40_000, variants in 1usize..20, most in 0.0..1.5,
        depths in prop::collection::vec(1usize..=4, 1..30),
    ) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let genotypes = linked_calls(&mut rng, variants, samples);
        let block = Block::from_floats(&genotypes.concat(), variants, samples).unwrap();
        let fills: Vec<u32> = (0..variants).map(|_| rng.random_range(0..=2)).collect();
        let (limbs, columns) = random_columns(&mut rng, samples, &depths);
        let tree = Tree::new(&calls_of(&block, &fills), samples, most);
        let table = differences::product(Simd::selected(), &tree, &limbs);
        for (variant, fill) in fills.iter().enumerate() {
            let sums: Vec<f64> = table.row(variant).map(|sum| sum as f64).collect();
            prop_assert_eq!(sums, plain_sums(&genotypes[variant], 1, *fill, &columns));
        }
    }
}

#[test]
fn a_block_of_many_variants_is_linked_a_run_at_a_time() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let genotypes = linked_calls(&mut rng, 600, 1100);
    let block = Block::from_floats(&genotypes.concat(), 600, 1100).unwrap();
    let (limbs, columns) = random_columns(&mut rng, 1100, &[2, 4]);
    let tree = Tree::new(&calls_of(&block, &[1; 600]), 1100, 0.2);
    let table = differences::product(Simd::selected(), &tree, &limbs);
    for (variant, calls) in genotypes.iter().enumerate() {
        let sums: Vec<f64> = table.row(variant).map(|sum| sum as f64).collect();
        assert_eq!(sums, plain_sums(calls, 1, 1, &columns));
    }
}

#[test]
fn a_copy_is_linked_whichever_allele_it_counts_and_a_stranger_is_not() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let samples = 5000;
    let mut draw = || -> Vec<i8> {
        (0..samples).map(|_| (0..2).map(|_| i8::from(rng.random_bool(0.3))).sum()).collect()
    };
    let first = draw();
    let swapped = first.iter().map(|count| 2 - count).collect();
    let counts = [first, draw(), swapped, vec![2; samples]].concat();
    let block = Block::from_counts(&counts, 4, samples).unwrap();
    let mut links = Tree::new(&calls_of(&block, &[0; 4]), samples, 0.1).links;
    links.sort_by_key(|link| link.0);
    assert!(matches!(
        links[..],
        [(_, Origin::Dense), (_, Origin::Dense), (_, Origin::Row(0)), (_, Origin::Zero)]
            | [(_, Origin::Row(2)), (_, Origin::Dense), (_, Origin::Dense), (_, Origin::Zero)]
    ));
}

#[test]
fn a_link_that_differs_in_every_allele_does_not_overflow() {
    let samples = 70_000;
    let counts = [vec![2; samples], vec![0; samples]].concat();
    let block = Block::from_counts(&counts, 2, samples).unwrap();
    let rows = calls_of(&block, &[0; 2]);
    let rows = rows.into_iter().map(|calls| Minor { calls, is_flipped: false }).collect();
    let tree = Tree { rows, links: vec![(0, Origin::Zero), (1, Origin::Row(0))] };
    let integers = [-32768, 32767];
    let limbs = Limbs::new(samples, &[3; 2], |_, out| out.copy_from_slice(&integers));
    let table = differences::product(Simd::selected(), &tree, &limbs);
    assert_eq!(Vec::from_iter(table.row(0)), integers.map(|x| 140_000 * i64::from(x)));
    assert_eq!(Vec::from_iter(table.row(1)), [0, 0]);
}

#[test]
fn extreme_values_do_not_overflow() {
    let samples = 2 * CHUNK_STEPS * STEP;
    // Nearly all the bits are set, in planes of every width.
    for dosage in (0..27).map(|bits| 2.0 - 0.5f64.powi(bits)).chain([2.0]) {
        let dense = Block::from_floats(&vec![dosage; samples], 1, samples).unwrap();
        let lists = Split::all_dense(dense.clone()).list_more(samples).lists;
        for block in [dense, Block::from_lists(lists, samples)] {
            // The lowest limb, and then the lowest short, is at each of its ends.
            let integers = [-128, 127, -32768, 32767];
            let limbs = Limbs::new(samples, &[3; 4], |_, out| out.copy_from_slice(&integers));
            let total = dosage * f64::from(block.row(0).unit()) * samples as f64;
            for simd in Simd::available() {
                let sums = sums_of(&Products::new(simd, &block, &[0], &limbs), 0);
                assert_eq!(sums, integers.map(|x| total * f64::from(x)), "{simd:?}");
            }
        }
    }
}
