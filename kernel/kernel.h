// What the kernel computes, independent of XLA and of the instruction set.
//
// All arrays are dense and row-major. Callers have checked shapes and values.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stressrnn {

// A number for each trial, phase and unit. A stride is 0 where the numbers do not vary that way.
struct ByUnit {
  const float* data;
  size_t trial_stride, phase_stride;
  const float* at(int64_t trial, int phase) const {
    return data + trial * trial_stride + phase * phase_stride;
  }
};

enum Activation { kRelu, kSoftplus, kTanh, kSigmoid };

// A network, a batch of trials, and each trial's stress. With rates r = alive * f(x), a step is
//   x += alpha * (excitability * (W (gain * r) + input_gain * (W_in u) + current) - x) + noise.
// A phase is a set of steps under the same stress. A term scales a block of W by
// exp(log_mean + log_sd * z), and removes the synapses whose z is below its cutoff.
struct Problem {
  int64_t trials;
  int steps, units, inputs, outputs, terms, populations;
  Activation activation;
  const float* w_rec;        // [pre][post]
  const float* w_in;         // [input][unit]
  const float* w_out;        // [unit][output]
  const float* x0;           // [unit]
  const float* u;            // [trial][step][input]
  const uint32_t* key;       // [2]
  const uint32_t* trial_id;  // [trial]
  const int32_t* phase;      // [trial][step], or null where there is one phase
  ByUnit alpha, noise_sd, excitability;
  ByUnit gain, input_gain;   // their data is null where they are 1
  ByUnit current;            // its data is null where it is 0
  ByUnit alive;              // 0 or 1, and the same in every phase
  const float* log_mean;     // [trial][term]
  const float* cutoff;       // [trial][term]
  const float* log_sd;       // [trial][term]
  const float* sources;      // [term][unit], 0 or 1
  const float* targets;      // [term][unit], 0 or 1
  const int32_t* acts;       // [phase][term], 0 or 1
  const int32_t* lasting;    // [term]: its matrix of `draws`, or -1 where each trial draws its z
  const int32_t* steady;     // [term]: 1 where it is the same at every step of every trial
  const float* draws;        // [matrix][pre][post]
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
  float* biases;  // [unit + output]: of a constant added to `current` and to y. May be null.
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
