// The kernel's entry points. Compiled once per instruction set, named by STRESSRNN_ISA.
#include "backward.h"

namespace {

using stressrnn::Problem;

size_t scratch_bytes(const Problem& p) { return Workspace(p, nullptr).bytes; }

void observe(const Problem& p, const stressrnn::Observation& out, char* scratch) {
  Forward forward(p, out.population, scratch);
  float* mean = forward.w.mean_rates;
  const int padded = forward.w.padded, pathways = p.populations * p.populations;
  for (int64_t trial = 0; trial < p.trials; ++trial) {
    clear(mean, padded);
    forward.run(trial, false, [&](int t, const float* rates, const float* columns) {
      const int64_t at = trial * p.steps + t;
      if (out.rates) copy(out.rates + at * p.units, rates, p.units);
      copy_few(out.outputs + at * p.outputs, columns, p.outputs);
      copy_few(out.drives + at * pathways, columns + p.outputs, pathways);
      const float weight = out.step_weight[at];
      if (weight == 0) return;  // padding counts for nothing, even where it is not finite
      for (int i = 0; i < padded; i += kLanes)
        store(mean + i, load(mean + i) + weight * load(rates + i));
    });
    copy(out.mean_rates + trial * p.units, mean, p.units);
  }
}

void gradient(const Problem& p, const stressrnn::Gradient& out, char* scratch) {
  Forward forward(p, nullptr, scratch);
  Backward backward(forward, out);
  for (int64_t trial = 0; trial < p.trials; ++trial) {
    forward.run(trial, true, [&](int t, const float*, const float* columns) {
      copy_few(forward.w.readout + size_t(t) * p.outputs, columns, p.outputs);
    });
    backward.add(trial);
  }
  backward.finish();
}

}  // namespace

#define QUOTED(name) #name
#define NAME_OF(name) QUOTED(name)

namespace stressrnn {
extern const Kernel STRESSRNN_ISA = {NAME_OF(STRESSRNN_ISA), scratch_bytes, ::observe, ::gradient};
}
