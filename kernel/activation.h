// The four activations, and their slopes as functions of the rate.
#pragma once

#include "kernel.h"
#include "simd.h"

namespace {

constexpr float kLog2e = 1.44269504f;

// e^x = scale * (1 + excess), where scale is a power of two.
struct Exponential {
  Floats scale, excess;
  Floats value() const { return scale + scale * excess; }
  Floats less_one() const { return (scale - 1.0f) + scale * excess; }  // exact near x = 0 too
};

// For |x| < 87. The polynomial is a Chebyshev interpolant, within 4e-7 of 2^f.
ALWAYS_INLINE Exponential exponential(Floats x) {
  constexpr float kRounder = 12582912.0f;  // 1.5 * 2^23: adding it rounds to an integer
  const Floats shifted = x * kLog2e + kRounder, f = x * kLog2e - (shifted - kRounder);
  return {Floats((Words(shifted) << 23) + 0x3f800000u),
          f * polynomial(f, {0.693147181f, 0.24022349f, 0.0555038101f, 0.00966636852f,
                             0.00133813025f})};
}

ALWAYS_INLINE Floats magnitude(Floats x) { return Floats(Words(x) & 0x7fffffffu); }

// e^-x, for x >= 0. It stops at 1e-26, so that products of rates stay normal numbers.
ALWAYS_INLINE Exponential decay(Floats x) { return exponential(-choose(x > 60, Floats{} + 60, x)); }

// `on` tells which units can have a rate or a slope. NaN counts as on, so that divergence shows.
struct Relu {
  static ALWAYS_INLINE Ints on(Floats x) { return ~(x <= 0); }
  static ALWAYS_INLINE Floats rate(Floats x) { return x; }
  static ALWAYS_INLINE Floats times_slope(Floats, Floats v) { return v; }
};

struct Smooth {
  static ALWAYS_INLINE Ints on(Floats) { return Ints{} - 1; }
};

struct Softplus : Smooth {
  static ALWAYS_INLINE Floats rate(Floats x) {
    const Floats e = decay(magnitude(x)).value(), s = e / (2 + e);  // log(1 + e) = 2 atanh(s)
    const Floats series = polynomial(s * s, {2.0f, 2 / 3.0f, 2 / 5.0f, 2 / 7.0f, 2 / 9.0f, 0.2f});
    return keep(x > 0, x) + s * series;
  }
  static ALWAYS_INLINE Floats times_slope(Floats r, Floats v) { return -decay(r).less_one() * v; }
};

struct Tanh : Smooth {
  static ALWAYS_INLINE Floats rate(Floats x) {
    const Floats m = decay(2 * magnitude(x)).less_one();
    return Floats(Words(magnitude(m / (2 + m))) | (Words(x) & 0x80000000u));
  }
  static ALWAYS_INLINE Floats times_slope(Floats r, Floats v) { return (1 - r * r) * v; }
};

struct Sigmoid : Smooth {
  static ALWAYS_INLINE Floats rate(Floats x) {
    const Floats e = decay(magnitude(x)).value();
    return choose(x > 0, Floats{} + 1, e) / (1 + e);
  }
  static ALWAYS_INLINE Floats times_slope(Floats r, Floats v) { return r * (1 - r) * v; }
};

template <class Body>
ALWAYS_INLINE void with_activation(stressrnn::Activation activation, const Body& body) {
  switch (activation) {
    case stressrnn::kRelu: return body(Relu{});
    case stressrnn::kSoftplus: return body(Softplus{});
    case stressrnn::kTanh: return body(Tanh{});
    case stressrnn::kSigmoid: return body(Sigmoid{});
  }
}

}  // namespace
