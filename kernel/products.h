// The three matrix products of a trial. Each touches the rows of active sources alone.
//
// A matrix has one row per source and `width` columns, a multiple of kLanes.
#pragma once

#include <cstddef>

#include "simd.h"

namespace {

// Columns are summed a tile at a time, in this many registers at most.
constexpr int kTileVectors = 13;

template <int N>
struct Count {
  static constexpr int value = N;
};

template <int N = kTileVectors, class Body>
ALWAYS_INLINE void with_count(int n, const Body& body) {
  if constexpr (N > 1) {
    if (n < N) return with_count<N - 1>(n, body);
  }
  body(Count<N>{});
}

// Calls body(Count<vectors>, first column) for tiles of nearly equal size.
// Callers walk the matrix `reversed` on every other step. Active rows about fill the L1 cache and
// change slowly, so each walk starts on what the one before used last.
template <class Body>
ALWAYS_INLINE void for_tiles(int width, bool reversed, const Body& body) {
  int left = width / kLanes, column = 0;
  for (int tiles = (left + kTileVectors - 1) / kTileVectors; tiles > 0; --tiles) {
    const int vectors = (left + tiles - 1) / tiles;
    const int first = reversed ? width - column - vectors * kLanes : column;
    with_count(vectors, [&](auto count) { body(count, first); });
    column += vectors * kLanes;
    left -= vectors;
  }
}

// Hides how an address was made, so that loops use it as it is and not as a base and an index.
ALWAYS_INLINE const float* opaque(const float* address) {
  asm("" : "+r"(address));
  return address;
}

// out = sum over the listed rows j of activity[j] * matrix[j].
void combine_rows(const float* matrix, int width, const uint16_t* rows, int count,
                  bool reversed, const float* activity, float* out) {
  for_tiles(width, reversed, [=](auto vectors, int column) {
    constexpr int V = decltype(vectors)::value;
    Floats sum[V];
    UNROLL for (int v = 0; v < V; ++v) sum[v] = Floats{};
    for (int i = 0; i < count; ++i) {
      const size_t j = rows[reversed ? count - 1 - i : i];
      const float* row = opaque(matrix + j * width + column);
      const float a = activity[j];
      UNROLL for (int v = 0; v < V; ++v) sum[v] += a * load(row + v * kLanes);
    }
    UNROLL for (int v = 0; v < V; ++v) store(out + column + v * kLanes, sum[v]);
  });
}

template <int R>
ALWAYS_INLINE void dot_group(const float* matrix, int width, const uint16_t* rows,
                             const float* signal, float* out) {
  const float* row[R];
  Floats sum[R];
  UNROLL for (int r = 0; r < R; ++r) {
    row[r] = matrix + size_t(rows[r]) * width;
    sum[r] = Floats{};
  }
  for (ptrdiff_t column = 0; column < width; column += kLanes) {
    const Floats s = load(signal + column);
    UNROLL for (int r = 0; r < R; ++r) sum[r] += s * load(row[r] + column);
  }
  UNROLL for (int r = 0; r < R; r += 4) store(out + r, totals(sum + r));
}

// out[i] = matrix[rows[i]] . signal. Reads and writes up to three entries past `count`.
void dot_rows(const float* matrix, int width, const uint16_t* rows, int count,
              bool reversed, const float* signal, float* out) {
  const int groups = (count + 7) / 8;
  for (int g = 0; g < groups; ++g) {
    const int i = 8 * (reversed ? groups - 1 - g : g);
    if (i + 4 < count) {
      dot_group<8>(matrix, width, rows + i, signal, out + i);
    } else {
      dot_group<4>(matrix, width, rows + i, signal, out + i);
    }
  }
}

// A run of at most 32 steps, for the weight gradient.
struct Span {
  const float* activity;  // [step][stride]
  int stride;
  const float* signals;   // [step][width]
  const uint32_t* fired;  // [row]: bit s is set where the source was active at step s
};

// gradient[j] += gain[j] * factors[j] * sum over steps s of activity[s][j] * signals[s],
// for the listed rows j. A null factors[j] stands for ones.
void add_outer_products(float* gradient, int width, const uint16_t* rows, int count, Span span,
                        const float* gain, float* const* factors) {
  for_tiles(width, false, [=](auto vectors, int column) {
    constexpr int V = decltype(vectors)::value;
    for (int i = 0; i < count; ++i) {
      const size_t j = rows[i];
      Floats sum[V];
      UNROLL for (int v = 0; v < V; ++v) sum[v] = Floats{};
      for (uint32_t steps = span.fired[j]; steps; steps &= steps - 1) {
        const size_t s = __builtin_ctz(steps);
        const float* signal = opaque(span.signals + s * width + column);
        const float a = span.activity[s * span.stride + j];
        UNROLL for (int v = 0; v < V; ++v) sum[v] += a * load(signal + v * kLanes);
      }
      if (const float* factor = factors[j]) {
        UNROLL for (int v = 0; v < V; ++v) sum[v] *= load(factor + column + v * kLanes);
      }
      float* row = gradient + j * width + column;
      const float g = gain[j];
      UNROLL for (int v = 0; v < V; ++v) {
        store(row + v * kLanes, load(row + v * kLanes) + g * sum[v]);
      }
    }
  });
}

// For each byte, the positions of its set bits, and how many are set below each position.
struct BitPositions {
  uint16_t of[256][8] = {};
  uint8_t below[256][8] = {};
  uint8_t count[256] = {};
  constexpr BitPositions() {
    for (int byte = 0; byte < 256; ++byte) {
      for (int bit = 0; bit < 8; ++bit) {
        below[byte][bit] = count[byte];
        if (byte >> bit & 1) of[byte][count[byte]++] = uint16_t(bit);
      }
    }
  }
};
constexpr BitPositions kBitPositions;

// Appends first + i for each set bit i of one vector's lanes, without a branch.
// Writes up to eight entries past the end that it returns.
ALWAYS_INLINE uint16_t* append_lanes(uint16_t* list, uint32_t bits, int first) {
  typedef uint16_t Eight __attribute__((vector_size(16)));
  UNROLL for (int lane = 0; lane < kLanes; lane += 8) {
    const uint32_t byte = bits >> lane & 0xff;
    store(list, load<Eight>(kBitPositions.of[byte]) + uint16_t(first + lane));
    list += kBitPositions.count[byte];
  }
  return list;
}

// The reverse: deals the next values of `list` to the lanes that are on, and zeros to the rest.
// Reads a whole vector, and moves `list` past the values used.
ALWAYS_INLINE Floats deal_to_lanes(const float*& list, Ints on) {
  const uint32_t bits = lane_bits(on);
#if STRESSRNN_LANES == 16 && defined(__AVX512F__)
  const Floats dealt = _mm512_maskz_expand_ps(__mmask16(bits), load(list));
  list += __builtin_popcount(bits);
#elif STRESSRNN_LANES == 8 && defined(__AVX2__)
  const __m128i ranks = _mm_cvtsi64_si128(load<int64_t>(kBitPositions.below[bits]));
  const Floats dealt = keep(on, _mm256_permutevar8x32_ps(load(list), _mm256_cvtepu8_epi32(ranks)));
  list += kBitPositions.count[bits];
#else
  Floats dealt;
  UNROLL for (int lane = 0; lane < kLanes; ++lane) {
    dealt[lane] = *list;
    list += bits >> lane & 1;
  }
  dealt = keep(on, dealt);
#endif
  return dealt;
}

}  // namespace
