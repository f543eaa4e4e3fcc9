//! The product of calls in plain Rust, in shapes that compilers turn into dot-product instructions.

use super::calls::Sums;
use super::limbs::{Line, STEP, TILE_LIMBS, TILE_ROWS};

pub(super) fn unpack(
    packed: &[[u8; STEP / 4]],
    values: [u8; 4],
    tile: &mut [[Line; TILE_ROWS]],
    slot: usize,
) {
    let pairs: [[u8; 2]; 16] = std::array::from_fn(|code| [values[code & 3], values[code >> 2]]);
    for (lines, bytes) in tile.iter_mut().zip(packed) {
        for (four, byte) in lines[slot].0.as_chunks_mut::<4>().0.iter_mut().zip(bytes) {
            let (low, high) = (pairs[usize::from(byte & 15)], pairs[usize::from(byte >> 4)]);
            *four = [low[0], low[1], high[0], high[1]];
        }
    }
}

pub(super) fn multiply(
    rows: &[[Line; TILE_ROWS]],
    limbs: &[[Line; TILE_LIMBS]],
    used: usize,
) -> Sums {
    let mut sums = Sums::default();
    for (rows, limbs) in rows.iter().zip(limbs) {
        for (sums, limb) in sums.iter_mut().zip(&limbs[..used]) {
            for (sum, row) in sums.iter_mut().zip(rows) {
                let terms = row.0.iter().zip(&limb.0);
                *sum += terms.map(|(g, x)| i32::from(*g as i8) * i32::from(*x as i8)).sum::<i32>();
            }
        }
    }
    sums
}
