// A bit mask of which of 64 bytes equal a given byte. Intrinsics only: the loops are in fields.pxd.
#pragma once
#include <stdint.h>

#if defined(__SSE2__)
#include <emmintrin.h>
static inline uint64_t byte_mask16(const uint8_t* at, uint8_t byte) {
    return (uint16_t)_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i*)at), _mm_set1_epi8(byte)));
}
#else
#include <string.h>
static inline uint64_t byte_mask16(const uint8_t* at, uint8_t byte) {
    typedef uint8_t bytes __attribute__((vector_size(16)));
    typedef uint64_t words __attribute__((vector_size(16)));
    bytes text;
    memcpy(&text, at, 16);
    // The multiplication gathers the low bit of each byte into the top byte.
    words equal = ((words)(text == byte) & 0x0101010101010101ULL) * 0x0102040810204080ULL >> 56;
    return equal[0] | equal[1] << 8;
}
#endif

static inline uint64_t byte_mask64(const uint8_t* at, uint8_t byte) {
    return byte_mask16(at, byte) | byte_mask16(at + 16, byte) << 16
        | byte_mask16(at + 32, byte) << 32 | byte_mask16(at + 48, byte) << 48;
}
