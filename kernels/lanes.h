// One vector register of 64-bit words, for the CPU tier being compiled. Intrinsics only: the loops are in bits.pxd.
#pragma once
#include <stdint.h>

#if defined(__AVX512VPOPCNTDQ__)
#include <immintrin.h>
#define LANE_WORDS 8
typedef __m512i lane;
static inline lane lane_zero() { return _mm512_setzero_si512(); }
static inline lane lane_load(const uint64_t* at) { return _mm512_loadu_si512(at); }
static inline void lane_store(uint64_t* at, lane words) { _mm512_storeu_si512(at, words); }
static inline lane lane_popcounts(lane words) { return _mm512_popcnt_epi64(words); }
static inline uint64_t lane_sum(lane words) { return _mm512_reduce_add_epi64(words); }
static inline bool lane_has_extra(lane part, lane whole) { return _mm512_test_epi64_mask(part, ~whole); }

#elif defined(__AVX2__)
#include <immintrin.h>
#define LANE_WORDS 4
typedef __m256i lane;
static inline lane lane_zero() { return _mm256_setzero_si256(); }
static inline lane lane_load(const uint64_t* at) { return _mm256_loadu_si256((const lane*)at); }
static inline void lane_store(uint64_t* at, lane words) { _mm256_storeu_si256((lane*)at, words); }
static inline lane lane_popcounts(lane words) {
    const lane table = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const lane nibble = _mm256_set1_epi8(15);
    lane low = _mm256_shuffle_epi8(table, words & nibble);
    lane high = _mm256_shuffle_epi8(table, _mm256_srli_epi16(words, 4) & nibble);
    return _mm256_sad_epu8(_mm256_add_epi8(low, high), lane_zero());
}
static inline uint64_t lane_sum(lane words) { return words[0] + words[1] + words[2] + words[3]; }
static inline bool lane_has_extra(lane part, lane whole) { return !_mm256_testc_si256(whole, part); }

#else
#define LANE_WORDS 2
typedef uint64_t lane __attribute__((vector_size(16)));
static inline lane lane_zero() { return lane{0, 0}; }
static inline lane lane_load(const uint64_t* at) { return lane{at[0], at[1]}; }
static inline void lane_store(uint64_t* at, lane words) { at[0] = words[0]; at[1] = words[1]; }
static inline lane lane_popcounts(lane words) {
    return lane{(uint64_t)__builtin_popcountll(words[0]), (uint64_t)__builtin_popcountll(words[1])};
}
static inline uint64_t lane_sum(lane words) { return words[0] + words[1]; }
static inline bool lane_has_extra(lane part, lane whole) { return (part[0] & ~whole[0]) | (part[1] & ~whole[1]); }
#endif

static inline lane lane_and(lane left, lane right) { return left & right; }
static inline lane lane_add(lane left, lane right) { return left + right; }

#if defined(__BMI2__)
#define HAS_PEXT 1
#define pext(word, mask) _pext_u64(word, mask)
#else
#define HAS_PEXT 0
#define pext(word, mask) 0
#endif
