// One vector register of 32-bit item numbers, for the CPU tier being compiled. Intrinsics only.
#pragma once
#include <string.h>

#include "lanes.h"

#define ID_LANES (2 * LANE_WORDS)
typedef int32_t ids __attribute__((vector_size(4 * ID_LANES)));

static inline ids ids_load(const void* at) { ids loaded; memcpy(&loaded, at, sizeof loaded); return loaded; }
static inline void ids_store(void* at, ids stored) { memcpy(at, &stored, sizeof stored); }
static inline ids ids_all(int32_t value) { return ids{} + value; }
static inline ids ids_min(ids left, ids right) { return left < right ? left : right; }
static inline ids ids_max(ids left, ids right) { return left < right ? right : left; }

template <typename Narrow> static inline void ids_store_as(Narrow* at, ids stored) {
    typedef Narrow narrow_ids __attribute__((vector_size(sizeof(Narrow) * ID_LANES)));
    narrow_ids narrowed = __builtin_convertvector(stored, narrow_ids);
    memcpy(at, &narrowed, sizeof narrowed);
}

// ids_below: a bit for each number that, less `low` and taken as unsigned, is below `width`.
// ids_signs: a bit for each negative number. ids_shift_in: the last of `before`, then all but the last of `after`.
#if ID_LANES == 16
static inline uint32_t ids_signs(ids values) { return _mm512_cmplt_epi32_mask((lane)values, lane_zero()); }
static inline ids ids_shift_in(ids before, ids after) { return (ids)_mm512_alignr_epi32((lane)after, (lane)before, 15); }
#elif ID_LANES == 8
static inline uint32_t ids_signs(ids values) { return _mm256_movemask_ps((__m256)values); }
static inline ids ids_shift_in(ids before, ids after) {
    return (ids)_mm256_alignr_epi8((lane)after, _mm256_permute2x128_si256((lane)before, (lane)after, 0x21), 12);
}
#else
static inline uint32_t ids_signs(ids values) {
    return (values[0] < 0) | (values[1] < 0) << 1 | (values[2] < 0) << 2 | (values[3] < 0) << 3;
}
static inline ids ids_shift_in(ids before, ids after) { return ids{before[3], after[0], after[1], after[2]}; }
#endif

static inline uint32_t ids_below(ids values, uint32_t low, uint32_t width) {
    typedef uint32_t unsigned_ids __attribute__((vector_size(sizeof(ids))));
#if ID_LANES == 16
    return _mm512_cmplt_epu32_mask((lane)((unsigned_ids)values - low), _mm512_set1_epi32(width));
#else
    return ids_signs((unsigned_ids)values - low < width);
#endif
}

// Stores `first` plus the position of each set bit, and perhaps more after them.
#if ID_LANES == 16
#define HAS_COMPRESS 1
static inline void store_positions(uint32_t* at, uint32_t first, uint32_t bits) {
    const ids positions = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ids_store(at, (ids)_mm512_maskz_compress_epi32(bits, (lane)(positions + (int32_t)first)));
}
#else
#define HAS_COMPRESS 0
#define store_positions(at, first, bits)
#endif
