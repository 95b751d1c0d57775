// What the kernel computes, independent of XLA and of the instruction set.
//
// All arrays are dense and row-major. Callers have checked shapes and values.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stressrnn {

// A network, a batch of trials, and each trial's stress.
struct Problem {
  int64_t trials;
  int steps, units, inputs, outputs, terms, populations;
  const float* w_rec;        // [pre][post]
  const float* w_in;         // [input][unit]
  const float* w_out;        // [unit][output]
  const float* x0;           // [unit]
  const float* alpha;        // [unit]
  const float* u;            // [trial][step][input]
  const uint32_t* key;       // [2]
  const uint32_t* trial_id;  // [trial]
  const float* gain;         // [trial][unit]
  const float* noise_sd;     // [trial][unit]
  const float* log_mean;     // [trial][term]
  const float* log_sd;       // [term]
  const float* sources;      // [term][unit], 0 or 1
  const float* targets;      // [term][unit], 0 or 1
};

struct Observation {
  const int32_t* population;  // [unit], each below Problem::populations
  const float* step_weight;   // [trial][step], the weights of the time average
  float* rates;               // [trial][step][unit], or null
  float* outputs;             // [trial][step][output]
  float* drives;              // [trial][step][source][target]
  float* mean_rates;          // [trial][unit]
};

// loss = sum of output_weight * |y - target|^2 + rate_weight * |r|^2 over trials and steps.
// The gradient is that of loss + sum(rate_cotangent * r).
struct Gradient {
  const float* target;          // [trial][step][output]
  const float* output_weight;   // [trial][step]
  const float* rate_weight;     // [trial][step]
  const float* rate_cotangent;  // [trial][step][unit], or null
  float *loss, *w_rec, *w_in, *w_out, *x0;
};

constexpr size_t kAlignment = 64;

// One instruction set's build. `scratch` is aligned to kAlignment and may hold anything.
struct Kernel {
  const char* name;
  size_t (*scratch_bytes)(const Problem&);
  void (*observe)(const Problem&, const Observation&, char* scratch);
  void (*gradient)(const Problem&, const Gradient&, char* scratch);
};

// The builds that this CPU can run, fastest first; null past the last.
const Kernel* runnable_kernel(int index);

}  // namespace stressrnn
