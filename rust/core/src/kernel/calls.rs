//! G'X for dense calls, in bytes.

#[cfg(target_arch = "x86_64")]
use super::Level;
use super::limbs::{CHUNK_STEPS, Limbs, Line, STEP, TILE_LIMBS, TILE_ROWS};
use super::product::Table;
use super::vectors::prefetch_far;
use super::{Simd, multiversion, portable};

/// A row in the .bed encoding.
#[derive(Clone, Copy)]
pub(super) struct Calls<'a> {
    pub words: &'a [u64],
    /// What a missing call counts as.
    pub fill: u8,
}

/// One tile's sums, by limb and row.
pub(super) type Sums = [[i32; TILE_ROWS]; TILE_LIMBS];

/// A call of two ALT alleles counts as `homozygote`.
pub(super) fn product(simd: Simd, rows: &[Calls], homozygote: u8, limbs: &Limbs) -> Table {
    if rows.is_empty() {
        return Table::zeros(0, limbs);
    }
    let row_tiles = rows.len().div_ceil(TILE_ROWS);
    let limb_tiles = limbs.count().div_ceil(TILE_LIMBS);
    let longest = steps_at_a_time(simd).min(limbs.steps()).max(1);
    let mut bytes = vec![[Line([0; STEP]); TILE_ROWS]; row_tiles * longest];
    let mut totals = vec![[[0i64; TILE_ROWS]; TILE_LIMBS]; limb_tiles * row_tiles];

    for first in (0..limbs.steps()).step_by(longest) {
        let steps = longest.min(limbs.steps() - first);
        for (index, row) in rows.iter().enumerate() {
            let tile = &mut bytes[index / TILE_ROWS * steps..][..steps];
            let (words, later) = row.words[2 * first..].split_at(2 * steps);
            let values = [homozygote, row.fill, 1, 0];
            unpack(simd, bytemuck::cast_slice(words), values, tile, index % TILE_ROWS);
            // The rows are too many for the CPU to foresee each one's next words.
            prefetch_far(&later[..later.len().min(2 * steps)]);
        }
        for tile in 0..limb_tiles {
            let columns = limbs.tile(tile, first..first + steps);
            let next = if tile + 1 < limb_tiles {
                limbs.tile(tile + 1, first..first + steps)
            } else {
                &[]
            };
            let used = TILE_LIMBS.min(limbs.count() - tile * TILE_LIMBS);
            let totals = &mut totals[tile * row_tiles..][..row_tiles];
            add_tiles(simd, &bytes, columns, next, used, totals);
        }
    }
    join_limbs(&totals, row_tiles, limbs)
}

/// A divisor of the steps in a chunk.
fn steps_at_a_time(simd: Simd) -> usize {
    match simd.0 {
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => super::x86::AVX2_STEPS,
        _ => CHUNK_STEPS,
    }
}

fn unpack(simd: Simd, packed: &[u8], values: [u8; 4], tile: &mut [[Line; TILE_ROWS]], slot: usize) {
    let packed = packed.as_chunks().0;
    match simd.0 {
        // SAFETY: a `Simd` exists only for instructions that the CPU has.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { super::x86::unpack_avx512(packed, values, tile, slot) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { super::x86::unpack_avx2(packed, values, tile, slot) },
        _ => portable::unpack(packed, values, tile, slot),
    }
}

fn multiply(
    simd: Simd,
    rows: &[[Line; TILE_ROWS]],
    limbs: &[[Line; TILE_LIMBS]],
    used: usize,
) -> Sums {
    match simd.0 {
        // SAFETY: a `Simd` exists only for instructions that the CPU has.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { super::x86::multiply_avx512(rows, limbs, used) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { super::x86::multiply_avx2(rows, limbs, used) },
        _ => portable::multiply(rows, limbs, used),
    }
}

multiversion! {
    /// From totals by tile of limbs and then of rows, to each column's sums.
    fn join_limbs(
        totals: &[[[i64; TILE_ROWS]; TILE_LIMBS]],
        row_tiles: usize,
        limbs: &Limbs,
    ) -> Table {
        let mut table = Table::zeros(row_tiles * TILE_ROWS, limbs);
        for (column, digits) in limbs.columns.iter().enumerate() {
            for (limb, shift) in digits.clone().zip((0..64).step_by(8)) {
                let totals = &totals[limb / TILE_LIMBS * row_tiles..][..row_tiles];
                for (tile, total) in totals.iter().enumerate() {
                    let sum = table.tile_mut(tile, column);
                    let digit = total[limb % TILE_LIMBS];
                    *sum = std::array::from_fn(|row| sum[row] + (digit[row] << shift));
                }
            }
        }
        table
    }
}

multiversion! {
    /// One tile of limbs times every tile of rows. Meanwhile the `next` tile comes into cache.
    fn add_tiles(
        simd: Simd,
        rows: &[[Line; TILE_ROWS]],
        limbs: &[[Line; TILE_LIMBS]],
        next: &[[Line; TILE_LIMBS]],
        used: usize,
        totals: &mut [[[i64; TILE_ROWS]; TILE_LIMBS]],
    ) {
        let mut shares = next.chunks(limbs.len().div_ceil(totals.len().max(1)));
        for (rows, total) in rows.chunks_exact(limbs.len()).zip(totals) {
            prefetch_far(shares.next().unwrap_or(&[]).as_flattened());
            let sums = multiply(simd, rows, limbs, used);
            for (total, sum) in total.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                *total += i64::from(*sum);
            }
        }
    }
}
