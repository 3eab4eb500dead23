//! Which vector instructions the kernels use.

use std::cell::Cell;

/// A set of vector instructions. The last bits of a result may differ from one to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// As `Avx512`, with the products of bytes that VNNI adds.
    Avx512Vnni,
    /// x86-64 with AVX-512 F, BW, DQ and VL.
    Avx512,
    /// x86-64 with AVX2, FMA and F16C.
    Avx2,
    /// Plain Rust, for any processor.
    Portable,
}

thread_local! {
    static CURRENT: Cell<Option<Isa>> = const { Cell::new(None) };
}

impl Isa {
    /// Those that this processor has, the quickest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Avx512Vnni, Self::Avx512, Self::Avx2, Self::Portable]
            .into_iter()
            .filter(|isa| isa.is_available())
    }

    /// The one that kernels use on this thread: the quickest, unless another was forced.
    #[inline]
    pub fn current() -> Self {
        CURRENT.get().unwrap_or_else(Self::choose)
    }

    /// Makes kernels use this one on the calling thread, so that tests can reach every path.
    /// For a rayon pool, call it from the pool's start handler.
    ///
    /// # Panics
    /// If the processor lacks it.
    pub fn force_on_this_thread(self) {
        assert!(self.is_available(), "this processor lacks {self:?}");
        CURRENT.set(Some(self));
    }

    #[cold]
    fn choose() -> Self {
        let quickest = Self::available().next().unwrap_or(Self::Portable);
        CURRENT.set(Some(quickest));
        quickest
    }

    fn is_available(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni => {
                Self::Avx512.is_available() && is_x86_feature_detected!("avx512vnni")
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => {
                Self::Avx2.is_available()
                    && is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl")
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => {
                is_x86_feature_detected!("avx2")
                    && is_x86_feature_detected!("fma")
                    && is_x86_feature_detected!("f16c")
            }
            _ => self == Self::Portable,
        }
    }
}
