// The kernel's entry points. Compiled once per instruction set, named by STRESSRNN_ISA.
#include "backward.h"

namespace {

using stressrnn::Problem;

size_t scratch_bytes(const Problem& p) { return Workspace(p, nullptr).bytes; }

void observe(const Problem& p, const stressrnn::Observation& out, char* scratch) {
  Forward forward(p, out.population, scratch, false);
  const int padded = forward.w.padded, pathways = p.populations * p.populations;
  const auto record = [&](const Trial& trial, int t, const float* rates, const float* columns) {
    const int64_t at = trial.index * p.steps + t;
    if (out.rates) copy(out.rates + at * p.units, rates, p.units);
    copy_few(out.outputs + at * p.outputs, columns, p.outputs);
    copy_few(out.drives + at * pathways, columns + p.outputs, pathways);
    float* mean = trial.mean_rates;
    if (t == 0) clear(mean, padded);
    if (const float weight = out.step_weight[at]) {  // padding counts for nothing, even as NaN
      for (int i = 0, end = padded; i < end; i += kLanes)
        store(mean + i, load(mean + i) + weight * load(rates + i));
    }
    if (t == p.steps - 1) copy(out.mean_rates + trial.index * p.units, mean, p.units);
  };
  forward.for_groups([&](auto size, int64_t first) {
    forward.run<decltype(size)::value>(first, record);
  });
}

void gradient(const Problem& p, const stressrnn::Gradient& out, char* scratch) {
  Forward forward(p, nullptr, scratch, true);
  Backward backward(forward, out);
  const auto keep_outputs = [&](const Trial& trial, int t, const float*, const float* columns) {
    copy_few(trial.readout + size_t(t) * p.outputs, columns, p.outputs);
  };
  forward.for_groups([&](auto size, int64_t first) {
    forward.run<decltype(size)::value>(first, keep_outputs);
    backward.add<decltype(size)::value>();
  });
  backward.finish();
}

}  // namespace

#define QUOTED(name) #name
#define NAME_OF(name) QUOTED(name)

namespace stressrnn {
extern const Kernel STRESSRNN_ISA = {NAME_OF(STRESSRNN_ISA), scratch_bytes, ::observe, ::gradient};
}
