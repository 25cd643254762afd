"""Which CPU tiers this machine and its operating system can run."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("bmi") && HAS("bmi2"))
    #define HAS_AVX512 (HAS("avx512bw") && HAS("avx512vl") && HAS("avx512vbmi2") && HAS("avx512vpopcntdq"))
    """
    const bint HAS_AVX2
    const bint HAS_AVX512


def supported_tiers():
    if not HAS_AVX2:
        return ["portable"]
    return ["portable", "avx2", "avx512"] if HAS_AVX512 else ["portable", "avx2"]
