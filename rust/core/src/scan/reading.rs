//! Hands a source's variants to every thread, as blocks that are all lists or all dense.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Result;
use crate::genotypes::{Block, Source};

/// A variant is listed if at most one sample in this many differs from the rest. Gathering one
/// carrier's row costs about as much as the dense product does for that many samples.
const SAMPLES_PER_CARRIER: usize = 32;
/// The limits to which a block of calls grows.
pub const BLOCK_BYTES: usize = 12 << 20;
pub const BLOCK_VARIANTS: usize = 512;

/// How many of `variants` to take at a time, for products with so many `columns`.
///
/// Each block reads all the columns. Where they outgrow the cache, a block should be as large.
pub fn block_size(source: &dyn Source, variants: usize, columns: usize) -> usize {
    const CACHE_BYTES: usize = 2 << 20;
    const BYTES_A_CELL: usize = 2;
    const BLOCKS_A_THREAD: usize = 4;
    let bytes = BYTES_A_CELL * columns * source.samples();
    if source.has_dosages() || bytes < CACHE_BYTES {
        return source.block_size();
    }
    let fitting = bytes.min(BLOCK_BYTES) / source.samples().div_ceil(4);
    let shared = variants / (BLOCKS_A_THREAD * rayon::current_num_threads());
    source.block_size().max(fitting.min(shared).min(BLOCK_VARIANTS))
}

/// The outcome of `work` for each block of `size`, with its variants' places in `variants`.
///
/// Which variants share a block depends on the threads' timing, so no result may depend on it.
pub fn map_blocks<T: Send>(
    source: &dyn Source,
    variants: &[u32],
    size: usize,
    work: impl Fn(Block) -> Result<T> + Sync,
) -> Result<Vec<(Vec<usize>, T)>> {
    let next = AtomicUsize::new(0);
    let take_blocks = || {
        let mut done = Vec::new();
        let mut finish = |(places, block): (Vec<usize>, Block)| -> Result<()> {
            if !block.is_empty() {
                done.push((places, work(block)?));
            }
            Ok(())
        };
        // A dense product reads every sample's limbs, so a few dense variants wait for more.
        let mut waiting: [Option<(Vec<usize>, Block)>; 2] = [None, None];
        while let first = next.fetch_add(size, Relaxed)
            && first < variants.len()
        {
            let places = first..variants.len().min(first + size);
            let most = source.samples() / SAMPLES_PER_CARRIER;
            let split = source.read_split(&variants[places.clone()], most)?;
            let (listed, dense): (Vec<_>, _) = places.partition(|at| split.is_listed[at - first]);
            finish((listed, Block::from_lists(split.lists, source.samples())))?;
            let slot = &mut waiting[usize::from(split.dense.has_dosages())];
            match slot {
                _ if 2 * dense.len() >= size => finish((dense, split.dense))?,
                Some((places, block)) => {
                    places.extend(dense);
                    block.append(&split.dense);
                }
                None => *slot = Some((dense, split.dense)),
            }
            slot.take_if(|held| 2 * held.1.len() >= size).map(&mut finish).transpose()?;
        }
        waiting.into_iter().flatten().try_for_each(finish)?;
        Ok(done)
    };
    // One thread's failure leaves the others nothing to take.
    let stop = |_: &_| next.store(variants.len(), Relaxed);
    let by_thread: Result<Vec<_>> =
        rayon::broadcast(|_| take_blocks().inspect_err(stop)).into_iter().collect();
    Ok(by_thread?.into_iter().flatten().collect())
}
