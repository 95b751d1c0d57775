// The kernel's working memory, and the one matrix that holds every weight.
//
// The matrix has a row per source: the units, then (from row `padded`) the inputs. Its columns
// are the units, then the outputs, then one per pathway. A pathway's column holds the sum of a
// source's weights onto the target population. So one product gives the next step's drive, this
// step's readout and the population drives, and one gradient serves all three weight arrays.
//
// A row is shared by all trials, unless its stress varies. Then each trial has its own. The shared
// rows lie in the first trial's matrix, so a trial that runs alone finds every row in one place.
#pragma once

#include "kernel.h"
#include "normals.h"
#include "products.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace {

constexpr int kTogether = 4;  // trials that run side by side
constexpr int kSpanSteps = kLanes == 16 ? 26 : 52;  // per pass of the weight gradient: they fit L1

struct Sizes {
  int padded;   // units, rounded up to whole vectors
  int sources;  // rows of the matrix, rounded likewise
  int width;    // columns of the matrix, rounded likewise
  int vectors;  // sources / kLanes, in whole words

  explicit Sizes(const stressrnn::Problem& p)
      : padded(round_up(p.units, kLanes)),
        sources(round_up(padded + p.inputs, kLanes)),
        width(round_up(p.units + p.outputs + p.populations * p.populations, kLanes)),
        vectors(round_up(sources / kLanes, kVectorsInWord)) {
    if (width % 64 == 0 && width > 128) width += 16;  // or rows would compete for a few cache sets
  }

  size_t cells() const { return size_t(sources) * width; }
};

// Hands out arrays from one block of memory. With a null block, it only adds up `bytes`.
class Arena {
 public:
  explicit Arena(char* memory) : memory_(memory) {}

  template <class... Element>
  void take(size_t count, Element*&... arrays) {
    ((arrays = static_cast<Element*>(reserve(count * sizeof(Element)))), ...);
  }

  size_t bytes = 0;

 private:
  void* reserve(size_t size) {
    constexpr size_t kLine = stressrnn::kAlignment;
    const size_t start = bytes;
    bytes += (size + kLine - 1) / kLine * kLine;
#ifdef __SANITIZE_ADDRESS__  // a fence after each array, or overruns would land in its neighbour
    bytes += kLine;
    if (memory_) ASAN_POISON_MEMORY_REGION(memory_ + start + size, bytes - start - size);
#endif
    return memory_ ? memory_ + start : nullptr;
  }

  char* memory_;
};

// A constant of each unit. Where all units are alike, one vector stands for all, which leaves more
// of the cache to the weights. Lanes past the last unit hold scraps.
struct PerUnit {
  float* data;
  size_t varies;  // all ones, or 0

  ALWAYS_INLINE Floats at(size_t unit) const { return load(data + (unit & varies)); }

  template <class Value>
  void set(int units, const Value& value_of) {
    int differs = 0;
    for (int j = 0; j < units; ++j) data[j] = value_of(j);
    for (int j = 0; j < units; ++j) differs |= data[j] != data[0];
    for (int j = units; j < round_up(units, kLanes); ++j) data[j] = data[0];
    varies = -size_t(differs);
  }
};

// Some of the units.
struct UnitSet {
  int32_t* mask;   // [padded], each 0 or -1
  int begin, end;  // they lie between these, and `begin` starts a vector

  template <class Test>
  void set(int units, const Test& belongs) {
    begin = end = 0;
    for (int j = 0; j < round_up(units, kLanes); ++j) {
      mask[j] = -(j < units && belongs(j));
      if (mask[j] && end == 0) begin = j / kLanes * kLanes;
      if (mask[j]) end = j + 1;
    }
  }
};

// What each of the trials that run side by side has for itself.
struct Trial {
  int64_t index;
  int phase;

  float *x, *adjoint, *mean_rates;    // [padded]
  PerUnit leak, scale;                // 1 - alpha, and alpha * excitability
  PerUnit noise_sd, alive;
  float *current, *product;           // [width]
  float* input_factors;               // [width]
  float *gain, *sent;                 // [source], where the problem has gains
  float *dots, *own_dots;             // [listed source]
  float *matrix, *factor_rows;        // [source][width]: its own rows
  float** factors;                    // [source]: its factors, or null
  Bits* stale;                        // [vector]: own rows that are yet to be drawn
  float* activity;                    // [step + 1][source]: rates before the gain, and inputs
  Bits* active;                       // [step + 1][vector]
  float* readout;                     // [step][output]
  float* signals;                     // [kSpanSteps][width]
  uint32_t* fired;                    // [2][source]
};

struct Workspace : Sizes {
  float* gradient;                         // [source][width]
  UnitSet *targets, *members;              // of each term, and of each population
  int32_t* is_own;                         // [source], each 0 or -1
  Bits *own, *inputs, *listed;             // [vector]
  uint16_t* list;                          // [listed source]
  float* normals;                          // [padded], in whole blocks
  float* x0_gradient;                      // [padded]
  float* bias_gradient;                    // [width]
  Trial trials[kTogether];
  Ints last_units;                         // which lanes of the last vector of units are units
  size_t apart;                            // floats from one trial's arrays to the next one's
  size_t bytes;

  // With a null `memory`, only works out `bytes`.
  Workspace(const stressrnn::Problem& p, char* memory) : Sizes(p) {
    Arena arena(memory);
    const size_t list_size = sources + 16, history = size_t(p.steps) + 1;
    arena.take(cells(), gradient);
    arena.take(p.terms + p.populations, targets);
    members = memory ? targets + p.terms : nullptr;
    for (int k = 0; k < p.terms + p.populations; ++k) {
      UnitSet unused;
      arena.take(padded, (memory ? targets[k] : unused).mask);
    }
    arena.take(vectors, own, inputs, listed);
    arena.take(list_size, list, is_own);
    arena.take(round_up(padded, kNormalBlock), normals);
    arena.take(width, x0_gradient, bias_gradient);
    for (Trial& trial : trials) {
      const size_t before = arena.bytes;
      arena.take(padded, trial.leak.data, trial.scale.data, trial.noise_sd.data, trial.alive.data);
      arena.take(padded, trial.x, trial.adjoint, trial.mean_rates);
      arena.take(width, trial.current, trial.product, trial.input_factors);
      arena.take(list_size, trial.gain, trial.sent, trial.dots, trial.own_dots);
      arena.take(sources, trial.factors);
      arena.take(vectors, trial.stale);
      arena.take(history * sources, trial.activity);
      arena.take(history * vectors, trial.active);
      arena.take(history * p.outputs, trial.readout);
      arena.take(size_t(kSpanSteps) * width, trial.signals);
      arena.take(2 * size_t(sources), trial.fired);
      apart = (arena.bytes - before) / sizeof(float);
    }
    for (Trial& trial : trials) {  // only the pages that are used take up memory
      arena.take(&trial == trials || p.terms || p.input_gain.data ? cells() : 0, trial.matrix);
      arena.take(p.terms ? cells() : 0, trial.factor_rows);
    }
    bytes = arena.bytes;
    for (int lane = 0; lane < kLanes; ++lane)
      last_units[lane] = -(padded - kLanes + lane < p.units);
  }
};

template <class Element>
ALWAYS_INLINE void clear(Element* to, size_t count) {
  __builtin_memset(to, 0, count * sizeof(Element));
}

ALWAYS_INLINE void copy(float* to, const float* from, size_t count) {
  __builtin_memcpy(to, from, count * sizeof(float));
}

// For a handful of floats, where calling memcpy would cost more than the copy.
ALWAYS_INLINE void copy_few(float* to, const volatile float* from, int count) {
  for (int i = 0; i < count; ++i) to[i] = from[i];
}

// Copies `count` floats, and fills up to `size` with zeros.
ALWAYS_INLINE void copy_padded(float* to, const float* from, int count, int size) {
  copy(to, from, count);
  clear(to + count, size - count);
}

}  // namespace
