//! The module `veritrait._core`: converts arrays and errors, and nothing else.

#![forbid(unsafe_code)]

mod delimited;
mod genes;
mod ld;
mod learning;
mod locus;
mod runtime;
mod scan;
mod source;
mod structure;
mod susie;
mod variational;
mod vcf;

/// Blocks are large and short-lived; the system allocator would map and unmap each one.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _core {
    use pyo3::prelude::*;
    use veritrait_core::genotypes::MAX_SAMPLES;
    use veritrait_core::kernel::Simd;
    use veritrait_core::scan::{BLOCK_BYTES, BLOCK_VARIANTS, Exclusion, Status};

    #[pymodule_export]
    use crate::delimited::measure_rows;
    #[pymodule_export]
    use crate::genes::GeneColumns;
    #[pymodule_export]
    use crate::ld::{clump, ld_scores, overlapping};
    #[pymodule_export]
    use crate::learning::{conditional_mean, grow_trees, likelihood_gradient, sum_trees};
    #[pymodule_export]
    use crate::locus::{fill_locus, locus_cross_products, locus_over_samples, locus_over_variants};
    #[pymodule_export]
    use crate::runtime::{InputError, available_threads};
    #[pymodule_export]
    use crate::scan::{Scanner, append_rows, basis, log10p, resampled_deviates};
    #[pymodule_export]
    use crate::source::Source;
    #[pymodule_export]
    use crate::structure::GenotypeMatrix;
    #[pymodule_export]
    use crate::susie::susie;
    #[pymodule_export]
    use crate::variational::{MarkerCohort, VariationalFit};
    #[pymodule_export]
    use crate::vcf::Vcf;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("SIMD", Simd::selected().name())?;
        module.add("STATUSES", Status::NAMES)?;
        module.add("EXCLUSIONS", Exclusion::NAMES)?;
        module.add("BLOCK_BYTES", BLOCK_BYTES)?;
        module.add("BLOCK_VARIANTS", BLOCK_VARIANTS)?;
        module.add("MAX_SAMPLES", MAX_SAMPLES)
    }
}
