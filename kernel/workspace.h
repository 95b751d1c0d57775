// The kernel's working memory, and the one matrix that holds every weight.
//
// The matrix has a row per source: the units, then (from row `padded`) the inputs. Its columns
// are the units, then the outputs, then one per pathway. A pathway's column holds the sum of a
// source's weights onto the target population. So one product gives the next step's drive, this
// step's readout and the population drives, and one gradient serves all three weight arrays.
#pragma once

#include "kernel.h"
#include "normals.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace {

constexpr int kSpanSteps = 26;  // steps per pass of the weight gradient: their signals fit L1

struct Workspace {
  int padded;    // units, rounded up to whole vectors
  int sources;   // rows of the matrix, rounded likewise
  int width;     // columns of the matrix, rounded likewise
  int list_size; // room for one step's list of active sources
  size_t bytes = 0;

  float *matrix, *gradient, *factor_rows;  // [source][width]
  float** factors;                         // [source]: its row of factor_rows, or null
  float* target_mask;                      // [term][padded]
  float* member;                           // [population][padded]
  int32_t *is_unit, *alive, *stressed, *stale;              // [padded], each 0 or -1
  float *alpha, *noise_sd, *excitability, *current, *zeros;  // [padded]
  float *x, *adjoint, *x0_gradient, *mean_rates;            // [padded]
  float *input_factors, *bias_gradient;    // [width]
  float *gain, *sent, *dots;               // [source]
  float* normals;                          // [padded], in whole blocks
  float* product;                          // [width]
  float* activity;                         // [step + 1][source]: rates before the gain, inputs
  float* readout;                          // [step][output]
  uint16_t* active;                        // [step + 1][list_size]
  int* active_count;                       // [step + 1]: units only
  float* signals;                          // [kSpanSteps][width]
  uint32_t* fired;                         // [source]
  uint16_t* span_rows;                     // [list_size]

  // With a null `memory`, only works out `bytes`.
  Workspace(const stressrnn::Problem& p, char* memory) : memory_(memory) {
    padded = round_up(p.units, kLanes);
    sources = round_up(padded + p.inputs, kLanes);
    width = round_up(p.units + p.outputs + p.populations * p.populations, kLanes);
    list_size = sources + 8;
    const size_t cells = size_t(sources) * width, history = size_t(p.steps) + 1;
    take(cells, matrix, gradient);
    take(p.terms ? cells : 0, factor_rows);
    take(size_t(p.terms) * padded, target_mask);
    take(size_t(p.populations) * padded, member);
    take(padded, is_unit, alive, stressed, stale, x, adjoint, x0_gradient, mean_rates);
    take(padded, alpha, noise_sd, excitability, current, zeros);
    take(list_size, factors, gain, sent, dots, fired, span_rows);
    take(round_up(padded, kNormalBlock), normals);
    take(width, product, input_factors, bias_gradient);
    take(history * sources, activity);
    take(history * p.outputs, readout);
    take(history * list_size, active);
    take(history, active_count);
    take(size_t(kSpanSteps) * width, signals);
  }

 private:
  template <class... Element>
  void take(size_t count, Element*&... arrays) {
    ((arrays = static_cast<Element*>(reserve(count * sizeof(Element)))), ...);
  }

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
