// The three matrix products of a trial. Each touches the rows of active sources alone.
//
// A matrix has one row per source and `width` columns, a multiple of kLanes. Two of the products
// take G trials at once, which share each load of a weight. A trial's sums have the same order for
// every G, and a row that it does not need adds zeros, so its company never changes its result.
#pragma once

#include <cstddef>

#include "simd.h"

namespace {

// Columns are summed a tile at a time, with this many vectors at most for each of G trials.
template <int G>
constexpr int kTileVectors = G == 1 ? 13 : (kLanes == 16 ? 26 : 12) / G;

template <int N, class Body>
ALWAYS_INLINE void with_count(int n, const Body& body) {
  if constexpr (N > 1) {
    if (n < N) return with_count<N - 1>(n, body);
  }
  body(Count<N>{});
}

// Calls body(Count<vectors>, first column) for tiles of nearly equal size.
// Callers walk the matrix `reversed` on every other step. Active rows about fill the L1 cache and
// change slowly, so each walk starts on what the one before used last.
template <int Most, class Body>
ALWAYS_INLINE void for_tiles(int width, bool reversed, const Body& body) {
  const int all = width / kLanes, tiles = (all + Most - 1) / Most;
  const int narrow = all / tiles, wider = all % tiles;
  for (int tile = 0, column = 0; tile < tiles; ++tile) {
    const int vectors = narrow + (tile < wider);
    const int first = reversed ? width - column - vectors * kLanes : column;
    with_count<Most>(vectors, [&](auto count) { body(count, first); });
    column += vectors * kLanes;
  }
}

// Hides how an address was made, so that loops use it as it is and not as a base and an index.
ALWAYS_INLINE const float* opaque(const float* address) {
  asm("" : "+r"(address));
  return address;
}

// Some rows of a matrix.
struct Rows {
  const float* matrix;
  int width;
  const uint16_t* list;
  int count;
  bool reversed;
};

// In what follows, each trial's arrays lie `apart` floats after those of the trial before.

// out = start + the sum over the listed rows j of activity[j] * matrix[j]. `start` may be null.
template <int G>
void combine_rows(Rows rows, const float* activity, const float* start, float* out, size_t apart) {
  const ptrdiff_t way = rows.reversed ? -1 : 1;
  const ptrdiff_t first = rows.reversed ? rows.count - 1 : 0, end = first + way * rows.count;
  for_tiles<kTileVectors<G>>(rows.width, rows.reversed, [=](auto vectors, int column) {
    constexpr int V = decltype(vectors)::value;
    Floats sum[G][V];
    UNROLL for (int g = 0; g < G; ++g) {
      UNROLL for (int v = 0; v < V; ++v)
        sum[g][v] = start ? load(start + g * apart + column + v * kLanes) : Floats{};
    }
    for (ptrdiff_t i = first; i != end; i += way) {
      const size_t j = rows.list[i];
      const float* row = opaque(rows.matrix + j * rows.width + column);
      if constexpr (G < V) {  // the fewer of weights and activities stay in registers
        float a[G];
        UNROLL for (int g = 0; g < G; ++g) a[g] = activity[g * apart + j];
        UNROLL for (int v = 0; v < V; ++v) {
          const Floats weight = held<G>(load(row + v * kLanes));
          UNROLL for (int g = 0; g < G; ++g) sum[g][v] += a[g] * weight;
        }
      } else {
        Floats weight[V];
        UNROLL for (int v = 0; v < V; ++v) weight[v] = held<G>(load(row + v * kLanes));
        UNROLL for (int g = 0; g < G; ++g)
          UNROLL for (int v = 0; v < V; ++v) sum[g][v] += activity[g * apart + j] * weight[v];
      }
    }
    UNROLL for (int g = 0; g < G; ++g)
      UNROLL for (int v = 0; v < V; ++v) store(out + g * apart + column + v * kLanes, sum[g][v]);
  });
}

template <int R, int G>
ALWAYS_INLINE void dot_block(Rows rows, int first, const float* signal, float* out, size_t apart) {
  const float* row[R];
  Floats sum[G][R];
  UNROLL for (int r = 0; r < R; ++r) {
    row[r] = rows.matrix + size_t(rows.list[first + r]) * rows.width;
    UNROLL for (int g = 0; g < G; ++g) sum[g][r] = Floats{};
  }
  for (ptrdiff_t column = 0; column < rows.width; column += kLanes) {
    Floats s[G];
    UNROLL for (int g = 0; g < G; ++g) s[g] = held<R>(load(signal + g * apart + column));
    UNROLL for (int r = 0; r < R; ++r) {
      const Floats weight = held<G>(load(row[r] + column));
      UNROLL for (int g = 0; g < G; ++g) sum[g][r] += s[g] * weight;
    }
  }
  UNROLL for (int g = 0; g < G; ++g)
    UNROLL for (int r = 0; r < R; r += 4) store(out + g * apart + first + r, totals(sum[g] + r));
}

// out[i] = matrix[list[i]] . signal. Reads and writes up to three entries past `count`.
template <int G>
void dot_rows(Rows rows, const float* signal, float* out, size_t apart) {
  constexpr int R = G == 1 ? 8 : 4, kAtOnce = G > 2 && kLanes < 16 ? 2 : G;  // as registers allow
  const int blocks = (rows.count + R - 1) / R;
  for (int block = 0; block < blocks; ++block) {
    const int first = R * (rows.reversed ? blocks - 1 - block : block);
    for (int g = 0; g < G; g += kAtOnce) {
      if (R > 4 && first + 4 < rows.count) {
        dot_block<R, kAtOnce>(rows, first, signal + g * apart, out + g * apart, apart);
      } else {
        dot_block<4, kAtOnce>(rows, first, signal + g * apart, out + g * apart, apart);
      }
    }
  }
}

// A run of at most 64 steps of one trial, for the weight gradient.
struct Span {
  const float* activity;  // [step][stride]
  int stride;
  const float* signals;   // [step][width]
  const uint32_t* fired;  // [2][stride]: a bit for each step at which the source was active
};

// gradient[j] += gain[j] * factors[j] * sum over steps s of activity[s][j] * signals[s],
// for the listed rows j. A null `gain` or factors[j] stands for ones.
void add_outer_products(float* gradient, int width, const uint16_t* rows, int count, Span span,
                        const float* gain, float* const* factors) {
  for_tiles<kTileVectors<1>>(width, false, [=](auto vectors, int column) {
    constexpr int V = decltype(vectors)::value;
    for (int i = 0; i < count; ++i) {
      const size_t j = rows[i];
      Floats sum[V];
      UNROLL for (int v = 0; v < V; ++v) sum[v] = Floats{};
      uint64_t steps = span.fired[j] | uint64_t{span.fired[span.stride + j]} << 32;
      for (; steps; steps &= steps - 1) {
        const size_t s = __builtin_ctzll(steps);
        const float* signal = opaque(span.signals + s * width + column);
        const float a = span.activity[s * span.stride + j];
        UNROLL for (int v = 0; v < V; ++v) sum[v] += a * load(signal + v * kLanes);
      }
      if (const float* factor = factors[j]) {
        UNROLL for (int v = 0; v < V; ++v) sum[v] *= load(factor + column + v * kLanes);
      }
      float* row = gradient + j * width + column;
      const float g = gain ? gain[j] : 1;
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

// A set of sources has one bit for each lane of each vector, in whole 64-bit words.
#if STRESSRNN_LANES == 16
using Bits = uint16_t;
#else
using Bits = uint8_t;
#endif
constexpr int kVectorsInWord = 8 / sizeof(Bits);

// Appends the sources whose bits are set in `word`, which starts at a vector, without a branch.
// Writes up to eight entries past the end that it returns.
ALWAYS_INLINE uint16_t* append_sources(uint16_t* list, uint64_t word, int vector) {
  typedef uint16_t Eight __attribute__((vector_size(16)));
  constexpr int kInByte = kLanes < 8 ? kLanes : 8;
  // All loads come first: on some systems a load waits until earlier stores have addresses.
  Eight sources[8];
  int counts[8];
  UNROLL for (int b = 0; b < 8; ++b) {
    const uint8_t byte = uint8_t(word >> 8 * b);
    sources[b] = load<Eight>(kBitPositions.of[byte]) + uint16_t(b * kInByte);
    counts[b] = kBitPositions.count[byte];
  }
  asm volatile("" ::: "memory");
  UNROLL for (int b = 0; b < 8; ++b) {
    store(list, sources[b] + uint16_t(vector * kLanes));
    list += counts[b];
  }
  return list;
}

// The reverse: deals the next values of `list` to the lanes whose bits are set, and scraps to the
// rest. Reads a whole vector, and moves `list` past the values used.
ALWAYS_INLINE Floats deal_to_lanes(const float*& list, uint32_t bits) {
#if STRESSRNN_LANES == 16 && defined(__AVX512F__)
  const Floats dealt = _mm512_maskz_expand_ps(__mmask16(bits), load(list));
  list += __builtin_popcount(bits);
#elif STRESSRNN_LANES == 8 && defined(__AVX2__)
  const __m128i ranks = _mm_cvtsi64_si128(load<int64_t>(kBitPositions.below[bits]));
  const Floats dealt = _mm256_permutevar8x32_ps(load(list), _mm256_cvtepu8_epi32(ranks));
  list += kBitPositions.count[bits];
#else
  Floats dealt;
  UNROLL for (int lane = 0; lane < kLanes; ++lane) {
    dealt[lane] = *list;
    list += bits >> lane & 1;
  }
#endif
  return dealt;
}

}  // namespace
