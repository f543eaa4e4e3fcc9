//! The crate's one error type.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{path}: {source}")]
    Io { path: PathBuf, source: io::Error },
    #[error("{path}: {problem}")]
    Malformed { path: PathBuf, problem: String },
    #[error("{0}")]
    Invalid(String),
    /// Raised by a genotype source that lives outside this crate.
    #[error(transparent)]
    Foreign(Box<dyn std::error::Error + Send + Sync>),
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn malformed(path: &Path, problem: impl Into<String>) -> Self {
        Self::Malformed { path: path.into(), problem: problem.into() }
    }

    /// For `map_err`: names the file, and reports bad content as such rather than as an OS error.
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        move |source| match source.kind() {
            UnexpectedEof => Self::malformed(path, "the file is truncated; copy it again"),
            InvalidData | InvalidInput => Self::malformed(path, format!("damaged data: {source}")),
            _ => Self::Io { path: path.into(), source },
        }
    }
}
