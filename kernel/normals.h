// Normal numbers from Philox4x32-10 (Salmon et al., 2011) and the Box-Muller transform.
// src/stressrnn/engine/philox.py defines which number goes where; this is its vectorised twin.
#pragma once

#include "simd.h"

namespace {

constexpr int kNormalBlock = 32;  // 16 cosines, then their 16 sines

// One group of numbers is a long chain of dependent operations. So each statement below is made
// for G groups in turn, which the processor then overlaps.
#define EACH_GROUP UNROLL for (int g = 0; g < G; ++g)

template <int G, int N>
ALWAYS_INLINE void polynomials(const Floats (&x)[G], const float (&c)[N], Floats (&y)[G]) {
  EACH_GROUP y[g] = x[g] * c[N - 1] + c[N - 2];
  UNROLL for (int i = N - 3; i >= 0; --i) EACH_GROUP y[g] = y[g] * x[g] + c[i];
}

// Calls body(Count<G>, first group) for runs of `Most` groups, and then for shorter ones.
template <int Most, class Body>
ALWAYS_INLINE void in_runs(int groups, const Body& body, int first = 0) {
  for (; first + Most <= groups; first += Most) body(Count<Most>{}, first);
  if constexpr (Most > 1) in_runs<Most - 1>(groups, body, first);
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
    const Start start = start_of(stream, trial, row);
    constexpr int kInFlight = kLanes == 16 ? 7 : 3;  // twice the registers
    in_runs<kInFlight>(groups, [&](auto n, int g) { bits<decltype(n)::value>(start, g, out); });
    in_runs<4>(groups, [&](auto n, int g) { radii<decltype(n)::value>(g, out); });
    in_runs<4>(groups, [&](auto n, int g) { angles<decltype(n)::value>(g, out); });
  }

 private:
  static constexpr uint32_t kM0 = 0xD2511F53u, kM1 = 0xCD9E8D57u;

  // Three of a counter's four words are the same in every lane. This is all that the first
  // rounds make of those three, ready to be mixed with what they make of the fourth.
  struct Start {
    Longs words[5];
  };

  Start start_of(uint32_t stream, uint32_t trial, uint32_t row) const {
    const auto key = [&](int round, int half) { return uint32_t(keys_[round][half][0]); };
    const uint64_t a0 = row * uint64_t{kM0}, b0 = trial * uint64_t{kM1};
    const uint64_t b1 = uint32_t((a0 >> 32) ^ stream ^ key(0, 1)) * uint64_t{kM1};
    const uint64_t a2 = uint32_t((b1 >> 32) ^ b0 ^ key(1, 0)) * uint64_t{kM0};
    return {{Longs{} + ((b0 >> 32) ^ key(0, 0)), Longs{} + (a0 ^ key(1, 1)),
             Longs{} + (b1 ^ key(2, 0)), Longs{} + ((a2 >> 32) ^ key(2, 1)), Longs{} + a2}};
  }

  static ALWAYS_INLINE float* place(float* out, unsigned group) {
    const unsigned pair = group * kLanes;
    return out + pair / 16 * kNormalBlock + pair % 16;
  }

  // Each 64-bit lane holds one Philox word in its low half, and scraps above it.
  template <int G>
  ALWAYS_INLINE void bits(const Start& start, int first, float* out) const {
    Longs lane, c[G][4];
    UNROLL for (int i = 0; i < kLanes / 2; ++i) lane[i] = i;
    EACH_GROUP {
      const Longs counter = lane + uint64_t(first + g) * (kLanes / 2);
      const Longs a = low_product(counter ^ start.words[0], kM0);
      const Longs b = low_product((a >> 32) ^ start.words[1], kM1);
      c[g][0] = (b >> 32) ^ start.words[2];
      c[g][1] = b;
      c[g][2] = a ^ start.words[3];
      c[g][3] = start.words[4];
    }
    UNROLL for (int round = 3; round < 10; ++round) {
      EACH_GROUP {
        const Longs a = low_product(c[g][0], kM0), b = low_product(c[g][2], kM1);
        c[g][0] = xor_of(b >> 32, c[g][1], keys_[round][0]);
        c[g][1] = b;
        c[g][2] = xor_of(a >> 32, c[g][3], keys_[round][1]);
        c[g][3] = a;
      }
    }
    EACH_GROUP {
      float* to = place(out, first + g);
      store(to, low_halves(c[g][0], c[g][2]));
      store(to + 16, low_halves(c[g][1], c[g][3]));
    }
  }

  // The polynomials below are Chebyshev interpolants, each within 4e-7 of its function.

  // Replaces each first word by sqrt(-2 log u), with the sign of its lowest bit.
  template <int G>
  static ALWAYS_INLINE void radii(int first, float* out) {
    constexpr int32_t kRootHalf = 0x3f3504f3;
    Floats f[G], octaves[G], series[G];  // u = (1 + f) / 2^octaves
    EACH_GROUP {
      const Floats u = to_floats(Ints(load<Words>(place(out, first + g)) >> 1)) + 0.5f;
      const Ints shifted = Ints(u) - kRootHalf;
      f[g] = Floats((shifted & 0x7fffff) + kRootHalf) - 1.0f;
      octaves[g] = to_floats(31 - (shifted >> 23));
    }
    polynomials(f, {-2.0f, 1.000001824f, -0.666682272f, 0.499649024f, -0.398581142f, 0.342647746f,
                    -0.31968192f, 0.20377173f}, series);
    EACH_GROUP {
      float* at = place(out, first + g);
      const Floats length = root(octaves[g] * 1.38629436f + f[g] * series[g]);
      store(at, Floats(Words(length) ^ (load<Words>(at) << 31)));
    }
  }

  // Replaces each radius and second word by the two normal numbers.
  template <int G>
  static ALWAYS_INLINE void angles(int first, float* out) {
    Floats angle[G], square[G], y[G];
    EACH_GROUP {
      angle[g] = to_floats(load<Ints>(place(out, first + g) + 16)) * 7.31459040e-10f;  // pi / 2^32
      square[g] = angle[g] * angle[g];
    }
    polynomials(square, {0.999999996f, -0.166666579f, 0.00833305017f, -0.000198090174f,
                         2.60510763e-06f}, y);
    EACH_GROUP store(place(out, first + g) + 16, load(place(out, first + g)) * angle[g] * y[g]);
    polynomials(square, {0.999999953f, -0.499999048f, 0.0416635732f, -0.00138536295f,
                         2.31524167e-05f}, y);
    EACH_GROUP store(place(out, first + g), load(place(out, first + g)) * y[g]);
  }

  Longs keys_[10][2];
};

#undef EACH_GROUP

}  // namespace
