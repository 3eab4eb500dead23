//! The threads that a session runs on.

use crate::error::Error;
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::{
    panic::{self, AssertUnwindSafe},
    sync::Arc,
};
use tilewright_kernels::Refused;

/// More would only exhaust the system.
const MAX_THREADS: usize = 1024;
const MAX_THREADS_PER_CORE: usize = 4;

/// A pool of the session's own, or else rayon's current one.
#[derive(Clone)]
pub(super) struct Threads(Option<Arc<ThreadPool>>);

impl Threads {
    /// With 0 it starts none.
    pub fn start(wanted: usize) -> Result<Self, Error> {
        let refusal = |cause: String| Error::Threads { threads: wanted, cause };
        match wanted {
            0 => Ok(Self(None)),
            1..=MAX_THREADS => {
                // Many more threads than cores would spend their time waiting for each other.
                let cores = std::thread::available_parallelism().map_or(1, usize::from);
                let threads = wanted.min(MAX_THREADS_PER_CORE * cores);
                let pool = ThreadPoolBuilder::new().num_threads(threads).build();
                Ok(Self(Some(pool.map_err(|error| refusal(error.to_string()))?.into())))
            }
            _ => Err(refusal(format!("the limit is {MAX_THREADS}"))),
        }
    }

    /// Forks are much quicker from one of the pool's threads, so the whole job moves there.
    pub fn run<R: Send>(&self, job: impl FnOnce() -> Result<R, Error> + Send) -> Result<R, Error> {
        // A kernel that unwinds leaves the runner as one that returns an error does.
        let ended = panic::catch_unwind(AssertUnwindSafe(|| match &self.0 {
            Some(pool) => pool.install(job),
            None => rayon_core::scope(|_| job()),
        }));
        ended.unwrap_or_else(|payload| match payload.downcast_ref() {
            Some(&Refused { bytes }) => Err(Error::HostMemory { bytes }),
            None => panic::resume_unwind(payload),
        })
    }
}
