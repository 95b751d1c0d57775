// Normal numbers from Philox4x32-10 (Salmon et al., 2011) and the Box-Muller transform.
// src/stressrnn/engine/philox.py defines which number goes where; this is its vectorised twin.
#pragma once

#include "simd.h"

namespace {

constexpr int kNormalBlock = 32;  // 16 cosines, then their 16 sines

// The polynomials below are Chebyshev interpolants, each within 4e-7 of its function.
template <int N>
ALWAYS_INLINE Floats polynomial(Floats x, const float (&c)[N]) {
  Floats y = x * c[N - 1] + c[N - 2];
  UNROLL for (int i = N - 3; i >= 0; --i) y = y * x + c[i];
  return y;
}

// -2 log(v / 2^31), for 0 < v <= 2^31.
ALWAYS_INLINE Floats squared_radius(Floats v) {
  constexpr int32_t kRootHalf = 0x3f3504f3;
  const Ints shifted = Ints(v) - kRootHalf;
  const Floats f = Floats((shifted & 0x7fffff) + kRootHalf) - 1.0f;
  const Floats series = polynomial(f, {-2.0f, 1.000001824f, -0.666682272f, 0.499649024f,
                                       -0.398581142f, 0.342647746f, -0.31968192f, 0.20377173f});
  return to_floats(31 - (shifted >> 23)) * 1.38629436f + f * series;
}

// 2^x, for |x| < 126.
ALWAYS_INLINE Floats power_of_two(Floats x) {
  constexpr float kRounder = 12582912.0f;  // 1.5 * 2^23: adding it rounds to an integer
  const Floats shifted = x + kRounder;
  const Floats y = polynomial(x - (shifted - kRounder), {1.0f, 0.693147181f, 0.24022349f,
                                                         0.0555038101f, 0.00966636852f,
                                                         0.00133813025f});
  return Floats(Words(y) + (Words(shifted) << 23));
}

class Normals {
 public:
  explicit Normals(const uint32_t* key) {
    for (uint32_t round = 0; round < 10; ++round) {
      keys_[round][0] = Longs{} + uint32_t(key[0] + round * 0x9E3779B9u);
      keys_[round][1] = Longs{} + uint32_t(key[1] + round * 0xBB67AE85u);
    }
  }

  // Writes out[0..count), and scraps up to the next multiple of kNormalBlock.
  void fill(uint32_t stream, uint32_t trial, uint32_t row, int count, float* out) const {
    const int rest = count % kNormalBlock;
    const int pairs = count / kNormalBlock * 16 + (rest < 16 ? rest : 16);
    const int groups = (pairs + kLanes - 1) / kLanes;
    // Two passes with a few groups in flight each: one group alone is a long dependency chain.
    int g = 0;
    if constexpr (kLanes == 16) {  // twice the registers
      for (; g + 7 <= groups; g += 7) bits<7>(stream, trial, row, g, out);
      for (; g + 4 <= groups; g += 4) bits<4>(stream, trial, row, g, out);
    }
    for (; g + 3 <= groups; g += 3) bits<3>(stream, trial, row, g, out);
    for (; g < groups; ++g) bits<1>(stream, trial, row, g, out);
    for (g = 0; g < groups; ++g) transform(place(out, g));
  }

 private:
  static ALWAYS_INLINE float* place(float* out, unsigned group) {
    const unsigned pair = group * kLanes;
    return out + pair / 16 * kNormalBlock + pair % 16;
  }

  // Each 64-bit lane holds one Philox word in its low half, and scraps above it.
  template <int G>
  ALWAYS_INLINE void bits(uint32_t stream, uint32_t trial, uint32_t row, int first,
                          float* out) const {
    Longs lane, c[G][4];
    UNROLL for (int i = 0; i < kLanes / 2; ++i) lane[i] = i;
    // Three of the counter's words are the same in every lane, so the first round is scalar.
    const uint64_t a0 = row * uint64_t{0xD2511F53u}, b0 = trial * uint64_t{0xCD9E8D57u};
    UNROLL for (int g = 0; g < G; ++g) {
      c[g][0] = (lane + uint64_t(first + g) * (kLanes / 2)) ^ ((b0 >> 32) ^ keys_[0][0][0]);
      c[g][1] = Longs{} + b0;
      c[g][2] = Longs{} + ((a0 >> 32) ^ stream ^ keys_[0][1][0]);
      c[g][3] = Longs{} + a0;
    }
    UNROLL for (int round = 1; round < 10; ++round) {
      UNROLL for (int g = 0; g < G; ++g) {
        const Longs a = low_product(c[g][0], 0xD2511F53u), b = low_product(c[g][2], 0xCD9E8D57u);
        c[g][0] = xor_of(b >> 32, c[g][1], keys_[round][0]);
        c[g][1] = b;
        c[g][2] = xor_of(a >> 32, c[g][3], keys_[round][1]);
        c[g][3] = a;
      }
    }
    UNROLL for (int g = 0; g < G; ++g) {
      float* to = place(out, first + g);
      store(to, Floats((c[g][0] & 0xffffffffu) | (c[g][2] << 32)));
      store(to + 16, Floats((c[g][1] & 0xffffffffu) | (c[g][3] << 32)));
    }
  }

  static ALWAYS_INLINE void transform(float* at) {
    const Words first = load<Words>(at), second = load<Words>(at + 16);
    const Floats length = root(squared_radius(to_floats(Ints(first >> 1)) + 0.5f));
    const Floats radius = Floats(Words(length) ^ (first << 31));
    const Floats angle = to_floats(Ints(second)) * 7.31459040e-10f;  // pi / 2^32
    const Floats square = angle * angle;
    store(at, radius * polynomial(square, {0.999999953f, -0.499999048f, 0.0416635732f,
                                           -0.00138536295f, 2.31524167e-05f}));
    store(at + 16, radius * angle * polynomial(square, {0.999999996f, -0.166666579f,
                                                        0.00833305017f, -0.000198090174f,
                                                        2.60510763e-06f}));
  }

  Longs keys_[10][2];
};

}  // namespace
