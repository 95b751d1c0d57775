// Vectors of STRESSRNN_LANES floats, and the few operations that vector extensions lack.
//
// This file and those that include it are compiled once per instruction set. They keep to an
// unnamed namespace and use no standard templates: the linker would merge such code across
// builds, and an old CPU could end up in the AVX-512 copy.
#pragma once

#include <cstdint>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

namespace {

constexpr int kLanes = STRESSRNN_LANES;

typedef float Floats __attribute__((vector_size(4 * kLanes)));
typedef int32_t Ints __attribute__((vector_size(4 * kLanes)));
typedef uint32_t Words __attribute__((vector_size(4 * kLanes)));
typedef uint64_t Longs __attribute__((vector_size(4 * kLanes)));
typedef float Four __attribute__((vector_size(16)));

constexpr int round_up(int n, int multiple) { return (n + multiple - 1) / multiple * multiple; }

// A number that a generic lambda can use as a constant.
template <int N>
struct Count {
  static constexpr int value = N;
};

template <class Vector = Floats>
ALWAYS_INLINE Vector load(const void* from) {
  Vector v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class Vector, class Element>
ALWAYS_INLINE void store(Element* to, Vector v) {
  // Unlike memcpy, a typed store lets the compiler keep unrelated values in registers.
  typedef Vector Unaligned __attribute__((aligned(1)));
  *reinterpret_cast<Unaligned*>(to) = v;
}

// Keeps a vector in a register for several uses, where the compiler would load it for each.
template <int Uses>
ALWAYS_INLINE Floats held(Floats v) {
#if defined(__AVX512F__) || (defined(__AVX2__) && STRESSRNN_LANES == 8)
  if constexpr (Uses > 1) asm("" : "+v"(v));
#endif
  return v;
}

ALWAYS_INLINE Floats keep(Ints where, Floats v) { return Floats(where & Ints(v)); }
ALWAYS_INLINE Floats choose(Ints where, Floats a, Floats b) { return where ? a : b; }
ALWAYS_INLINE Floats to_floats(Ints v) { return __builtin_convertvector(v, Floats); }

// c[0] + c[1] x + c[2] x^2 + ...
template <int N>
ALWAYS_INLINE Floats polynomial(Floats x, const float (&c)[N]) {
  Floats y = x * c[N - 1] + c[N - 2];
  UNROLL for (int i = N - 3; i >= 0; --i) y = y * x + c[i];
  return y;
}

// low_product: the low 32 bits of each 64-bit lane, times m.
// lane_bits: bit i is set where lane i of a comparison is true.
#if STRESSRNN_LANES == 16 && defined(__AVX512F__)
ALWAYS_INLINE Longs low_product(Longs v, uint32_t m) {
  return Longs(_mm512_mul_epu32(__m512i(v), _mm512_set1_epi64(m)));
}
ALWAYS_INLINE Floats root(Floats v) { return _mm512_sqrt_ps(v); }
ALWAYS_INLINE uint32_t lane_bits(Ints v) { return _mm512_test_epi32_mask(__m512i(v), __m512i(v)); }
#elif STRESSRNN_LANES == 8 && defined(__AVX2__)
ALWAYS_INLINE Longs low_product(Longs v, uint32_t m) {
  return Longs(_mm256_mul_epu32(__m256i(v), _mm256_set1_epi64x(m)));
}
ALWAYS_INLINE Floats root(Floats v) { return _mm256_sqrt_ps(v); }
ALWAYS_INLINE uint32_t lane_bits(Ints v) { return _mm256_movemask_ps(Floats(v)); }
#elif STRESSRNN_LANES == 4 && defined(__SSE2__)
ALWAYS_INLINE Longs low_product(Longs v, uint32_t m) {
  return Longs(_mm_mul_epu32(__m128i(v), _mm_set1_epi64x(m)));
}
ALWAYS_INLINE Floats root(Floats v) { return _mm_sqrt_ps(v); }
ALWAYS_INLINE uint32_t lane_bits(Ints v) { return _mm_movemask_ps(Floats(v)); }
#elif STRESSRNN_LANES == 4 && defined(__aarch64__)
ALWAYS_INLINE Longs low_product(Longs v, uint32_t m) {
  return Longs(vmull_n_u32(vmovn_u64(uint64x2_t(v)), m));
}
ALWAYS_INLINE Floats root(Floats v) { return Floats(vsqrtq_f32(float32x4_t(v))); }
ALWAYS_INLINE uint32_t lane_bits(Ints v) { return vaddvq_u32(uint32x4_t(v & Ints{1, 2, 4, 8})); }
#else
ALWAYS_INLINE Longs low_product(Longs v, uint32_t m) { return (v & 0xffffffffu) * uint64_t{m}; }
ALWAYS_INLINE Floats root(Floats v) {
  for (int i = 0; i < kLanes; ++i) v[i] = __builtin_sqrtf(v[i]);
  return v;
}
ALWAYS_INLINE uint32_t lane_bits(Ints v) {
  uint32_t bits = 0;
  for (int i = 0; i < kLanes; ++i) bits |= uint32_t(v[i] & 1) << i;
  return bits;
}
#endif

// The low halves of the 64-bit lanes of `a` and `b`, in turn.
ALWAYS_INLINE Floats low_halves(Longs a, Longs b) {
#if STRESSRNN_LANES == 8 && defined(__AVX2__)
  return _mm256_blend_ps(Floats(a), Floats(b << 32), 0xaa);
#else
  return Floats((a & 0xffffffffu) | (b << 32));
#endif
}

// a ^ b ^ c, where `a` is the last to be ready.
ALWAYS_INLINE Longs xor_of(Longs a, Longs b, Longs c) {
#if STRESSRNN_LANES == 16 && defined(__AVX512F__)
  return Longs(_mm512_ternarylogic_epi64(__m512i(a), __m512i(b), __m512i(c), 0x96));
#else
  return a ^ (b ^ c);
#endif
}

ALWAYS_INLINE Four fold(Floats v) {
  Four sum = {v[0], v[1], v[2], v[3]};
  UNROLL for (int i = 4; i < kLanes; i += 4) sum += Four{v[i], v[i + 1], v[i + 2], v[i + 3]};
  return sum;
}

ALWAYS_INLINE float total(Floats v) {
  const Four sum = fold(v);
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int32_t FourIndices __attribute__((vector_size(16)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, FourIndices{__VA_ARGS__})
#endif

// The totals of four vectors at once.
ALWAYS_INLINE Four totals(const Floats* v) {
#if STRESSRNN_LANES == 16 && defined(__AVX512F__)
  const Floats ab = _mm512_unpacklo_ps(v[0], v[1]) + _mm512_unpackhi_ps(v[0], v[1]);
  const Floats cd = _mm512_unpacklo_ps(v[2], v[3]) + _mm512_unpackhi_ps(v[2], v[3]);
  return fold(_mm512_shuffle_ps(ab, cd, 0x44) + _mm512_shuffle_ps(ab, cd, 0xee));
#elif STRESSRNN_LANES == 8 && defined(__AVX2__)
  const Floats ab = _mm256_unpacklo_ps(v[0], v[1]) + _mm256_unpackhi_ps(v[0], v[1]);
  const Floats cd = _mm256_unpacklo_ps(v[2], v[3]) + _mm256_unpackhi_ps(v[2], v[3]);
  return fold(_mm256_shuffle_ps(ab, cd, 0x44) + _mm256_shuffle_ps(ab, cd, 0xee));
#else
  const Four a = fold(v[0]), b = fold(v[1]), c = fold(v[2]), d = fold(v[3]);
  const Four ab = SHUFFLE(a, b, 0, 4, 1, 5) + SHUFFLE(a, b, 2, 6, 3, 7);
  const Four cd = SHUFFLE(c, d, 0, 4, 1, 5) + SHUFFLE(c, d, 2, 6, 3, 7);
  return SHUFFLE(ab, cd, 0, 1, 4, 5) + SHUFFLE(ab, cd, 2, 3, 6, 7);
#endif
}

}  // namespace
