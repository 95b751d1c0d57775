// Every runnable build of the kernel against a scalar float64 model, without Python.
// It is what runs under the sanitizers and under emulators.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "kernel.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace stressrnn {
extern const Kernel wide;
}

namespace {

using namespace stressrnn;
using Floats = std::vector<float>;
using Doubles = std::vector<double>;

std::array<uint32_t, 4> philox(std::array<uint32_t, 4> c, uint32_t k0, uint32_t k1) {
  for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9u, k1 += 0xBB67AE85u) {
    const uint64_t a = uint64_t{0xD2511F53u} * c[0], b = uint64_t{0xCD9E8D57u} * c[2];
    c = {uint32_t(b >> 32) ^ c[1] ^ k0, uint32_t(b), uint32_t(a >> 32) ^ c[3] ^ k1, uint32_t(a)};
  }
  return c;
}

double normal(const uint32_t* key, uint32_t stream, uint32_t trial, uint32_t row, uint32_t column) {
  const uint32_t pair = column / 32 * 16 + column % 16;
  const auto words = philox({row, pair / 2, trial, stream}, key[0], key[1]);
  const uint32_t first = words[pair % 2 * 2], second = words[pair % 2 * 2 + 1];
  const double radius = std::sqrt(-2 * std::log(((first >> 1) + 0.5) / 2147483648.0));
  const double angle = int32_t(second) * M_PI / 4294967296.0;
  return (first & 1 ? -radius : radius) * (column % 32 < 16 ? std::cos(angle) : std::sin(angle));
}

constexpr int kArrays = 5;

struct Case {
  int units, inputs, outputs, steps, terms, phases;
  Activation activation = kRelu;
  static constexpr int kTrials = 7, kPopulations = 2;
  std::mt19937 rng{unsigned(units)};

  Floats draw(size_t n, float low, float high) {
    Floats values(n);
    for (float& value : values) value = low + (high - low) * float(rng() / 4294967296.0);
    return values;
  }
  std::vector<int32_t> whole(size_t n, int below) {  // in runs of a few
    std::vector<int32_t> values(n);
    for (size_t i = 0; i < n; ++i) values[i] = i && rng() % 3 ? values[i - 1] : rng() % below;
    return values;
  }
  std::vector<int32_t> acting() {
    std::vector<int32_t> values(phases * terms);
    for (size_t i = 0; i < values.size(); ++i) values[i] = phases == 1 || i % 4 != 0;
    return values;
  }
  Floats by_term(float low, float high) {  // with one phase, the lasting term is steady
    Floats values = draw(kTrials * terms, low, high);
    for (size_t i = 1; i < values.size() && terms > 1 && phases == 1; i += terms)
      values[i] = values[1];
    return values;
  }
  Floats flags(size_t n, float share = 0.6) {
    Floats values = draw(n, 0, 1);
    for (float& value : values) value = value < share;
    return values;
  }
  Floats cutoffs() {  // only the lasting term removes synapses
    Floats values = by_term(-0.8, 0);
    for (size_t i = 0; i < values.size(); ++i) values[i] = i % terms == 1 ? values[i] : -INFINITY;
    return values;
  }

  const float scale = 1.2f / std::sqrt(float(units));
  const size_t rows = size_t(kTrials) * steps;
  // The last holds the biases: of the units, then of the outputs.
  std::array<Floats, kArrays> weights = {
      draw(units * units, -scale, scale), draw(inputs* units, -1, 1), draw(units* outputs, -1, 1),
      draw(units, -1, 1), Floats(units + outputs)};
  Floats u = draw(rows * inputs, 0, 1);
  const size_t each = size_t(kTrials) * phases * units;
  const bool plain = units == 5 || units == 21 || units == 200;  // all units are alike
  Floats around(float middle, float spread) {
    return plain ? Floats(each, middle) : draw(each, middle - spread, middle + spread);
  }
  Floats alpha = around(0.3, 0.2), noise_sd = around(0.05, 0.05), gain = around(1, 0.5);
  Floats excitability = around(1, 0.3), current = around(0, 0.3);
  Floats input_gain = phases > 1 ? draw(each, 0.5, 1.5) : Floats(each, 1);
  Floats alive = units > 2 && !plain ? flags(kTrials * units) : Floats(kTrials * units, 1);
  Floats log_mean = by_term(-0.3, 0.3), log_sd = by_term(0.1, 0.3);
  Floats sources = flags(terms * units, units == 32 ? 0.8 : 0.17), targets = flags(terms * units);
  Floats draws = draw(units * units, -1, 1), cutoff = cutoffs();
  std::vector<int32_t> phase = whole(rows, phases), acts = acting(), lasting = {-1, 0, -1};
  std::vector<int32_t> steady = {0, phases == 1, 0};
  Floats target = draw(rows * outputs, 0, 1), output_weight = draw(rows, 0, 1);
  Floats rate_weight = draw(rows, 0, 0.1), cotangent = draw(rows * units, -0.1, 0.1);
  Floats step_weight = draw(rows, 0, 1);
  uint32_t key[2] = {0x12345678, 0x9abcdef0}, trial_id[kTrials] = {7, 4000000000u, 0, 1, 2, 3, 4};

  Problem problem(int populations) const {
    const size_t n = units;
    const auto by_unit = [&](const Floats& values) { return ByUnit{values.data(), phases * n, n}; };
    const bool timed = phases > 1;
    return {kTrials, steps, units, inputs, outputs, terms, populations, activation,
            weights[0].data(), weights[1].data(), weights[2].data(), weights[3].data(),
            u.data(), key, trial_id, timed ? phase.data() : nullptr,
            by_unit(alpha), by_unit(noise_sd), by_unit(excitability),
            plain ? ByUnit{} : by_unit(gain), timed ? by_unit(input_gain) : ByUnit{},
            plain ? ByUnit{} : by_unit(current), {alive.data(), n, 0},
            log_mean.data(), cutoff.data(), log_sd.data(), sources.data(), targets.data(),
            acts.data(), lasting.data(), steady.data(), draws.data()};
  }
};

struct Expected {
  Doubles rates, outputs, drives, mean_rates;
  double loss = 0, through_rates = 0;
};

double activate(Activation activation, double x) {
  if (activation == kSoftplus) return std::log1p(std::exp(x));
  if (activation == kTanh) return std::tanh(x);
  return activation == kSigmoid ? 1 / (1 + std::exp(-x)) : std::max(x, 0.0);
}

Expected model(const Case& c, const std::array<Doubles, kArrays>& weights) {
  const auto& [rec, in, out, x0, bias] = weights;
  const int n = c.units;
  Expected e;
  e.mean_rates.resize(Case::kTrials * n);
  for (int b = 0; b < Case::kTrials; ++b) {
    Doubles x = x0;
    std::vector<Doubles> by_phase(c.phases, rec);
    for (int phase = 0; phase < c.phases; ++phase) {
      for (int j = 0; j < n; ++j) {
        for (int i = 0; i < n; ++i) {
          double& w = by_phase[phase][j * n + i];
          w *= c.gain[(b * c.phases + phase) * n + j];
          for (int k = 0; k < c.terms; ++k) {
            if (c.sources[k * n + j] == 0 || c.targets[k * n + i] == 0) continue;
            if (!c.acts[phase * c.terms + k]) continue;
            const double z =
                c.lasting[k] < 0 ? normal(c.key, k + 1, c.trial_id[b], j, i) : c.draws[j * n + i];
            w *= std::exp(c.log_mean[b * c.terms + k] + c.log_sd[b * c.terms + k] * z);
            w *= z >= c.cutoff[b * c.terms + k];
          }
        }
      }
    }
    const auto rate = [&](int j) { return c.alive[b * n + j] * activate(c.activation, x[j]); };
    for (int t = 0; t < c.steps; ++t) {
      const size_t at = size_t(b) * c.steps + t, now = (b * c.phases + c.phase[at]) * n;
      const Doubles& w = by_phase[c.phase[at]];
      Doubles h(n), drives(4), y(bias.begin() + n, bias.end());
      for (int i = 0; i < n; ++i) {
        h[i] = c.current[now + i] + bias[i];
        for (int j = 0; j < n; ++j) h[i] += rate(j) * w[j * n + i];
        for (int k = 0; k < c.inputs; ++k)
          h[i] += c.input_gain[now + i] * c.u[at * c.inputs + k] * in[k * n + i];
      }
      for (int i = 0; i < n; ++i)
        x[i] += c.alpha[now + i] * (c.excitability[now + i] * h[i] - x[i]) +
                c.noise_sd[now + i] * normal(c.key, 0, c.trial_id[b], t, i);
      for (int j = 0; j < n; ++j) {
        const double r = rate(j);
        e.rates.push_back(r);
        e.mean_rates[b * n + j] += c.step_weight[at] * r;
        e.loss += c.rate_weight[at] * r * r;
        e.through_rates += c.cotangent[at * n + j] * r;
        for (int i = 0; i < n; ++i) drives[j % 2 * 2 + i % 2] += r * w[j * n + i];
        for (int o = 0; o < c.outputs; ++o) y[o] += c.gain[now + j] * r * out[j * c.outputs + o];
      }
      for (int o = 0; o < c.outputs; ++o)
        e.loss += c.output_weight[at] * std::pow(y[o] - c.target[at * c.outputs + o], 2);
      e.outputs.insert(e.outputs.end(), y.begin(), y.end());
      e.drives.insert(e.drives.end(), drives.begin(), drives.end());
    }
  }
  return e;
}

int failures = 0;

void check(const char* build, const Case& c, const char* what, const Floats& got,
           const Doubles& want) {
  double scale = 1e-6, worst = 0;
  for (double value : want) scale = std::max(scale, std::abs(value));
  for (size_t i = 0; i < want.size(); ++i) {
    const double error = std::abs(got[i] - want[i]) / scale;
    if (!(error <= worst)) worst = std::isnan(error) ? INFINITY : error;
  }
  if (worst < 1e-4) return;
  std::printf("FAILED %s, %d units: %s is off by %g\n", build, c.units, what, worst);
  ++failures;
}

// Scratch full of NaN shows any use of memory that the kernel has not written.
template <class Call>
void with_scratch(const Kernel& kernel, const Problem& problem, const Call& call) {
  const size_t bytes = kernel.scratch_bytes(problem);
  char* scratch = static_cast<char*>(std::aligned_alloc(kAlignment, bytes));
  std::memset(scratch, 0xff, bytes);
  call(scratch);
#ifdef __SANITIZE_ADDRESS__
  ASAN_UNPOISON_MEMORY_REGION(scratch, bytes);
#endif
  std::free(scratch);
}

void test(const std::vector<const Kernel*>& kernels, Case c) {
  std::array<Doubles, kArrays> weights;
  for (int a = 0; a < kArrays; ++a) weights[a].assign(c.weights[a].begin(), c.weights[a].end());
  const Expected want = model(c, weights);

  // Central differences along one random direction in each array.
  std::array<Floats, kArrays> directions;
  Doubles slopes;
  const double h = c.activation == kRelu ? 1e-9 : 1e-6;  // a ReLU has a kink to stay clear of
  for (int a = 0; a < kArrays; ++a) {
    directions[a] = c.draw(weights[a].size(), 0, 1);
    double ends[2];
    for (int side = 0; side < 2; ++side) {
      auto moved = weights;
      for (size_t i = 0; i < moved[a].size(); ++i)
        moved[a][i] += (side ? h : -h) * directions[a][i];
      const Expected there = model(c, moved);
      ends[side] = there.loss + there.through_rates;
    }
    slopes.push_back((ends[1] - ends[0]) / (2 * h));
  }

  std::vector<int32_t> population(c.units);
  for (int j = 0; j < c.units; ++j) population[j] = j % 2;
  for (const Kernel* kernel : kernels) {
    Floats rates(want.rates.size()), outputs(want.outputs.size()), drives(want.drives.size());
    Floats mean_rates(want.mean_rates.size()), loss(1);
    const Problem observed = c.problem(Case::kPopulations), trained = c.problem(0);
    with_scratch(*kernel, observed, [&](char* scratch) {
      kernel->observe(observed,
                      {population.data(), c.step_weight.data(), rates.data(), outputs.data(),
                       drives.data(), mean_rates.data()},
                      scratch);
    });
    check(kernel->name, c, "rates", rates, want.rates);
    check(kernel->name, c, "outputs", outputs, want.outputs);
    check(kernel->name, c, "drives", drives, want.drives);
    check(kernel->name, c, "mean rates", mean_rates, want.mean_rates);

    auto g = c.weights;
    with_scratch(*kernel, trained, [&](char* scratch) {
      kernel->gradient(
          trained,
          {c.target.data(), c.output_weight.data(), c.rate_weight.data(), c.cotangent.data(),
           loss.data(), g[0].data(), g[1].data(), g[2].data(), g[3].data(), g[4].data()},
          scratch);
    });
    check(kernel->name, c, "the loss", loss, {want.loss});
    for (int a = 0; a < kArrays; ++a) {
      double slope = 0;
      for (size_t i = 0; i < g[a].size(); ++i) slope += double(g[a][i]) * directions[a][i];
      check(kernel->name, c, "a gradient", {float(slope)}, {slopes[a]});
    }
  }
}

}  // namespace

int main() {
  std::vector<const Kernel*> kernels = {&wide};
  for (int i = 0; runnable_kernel(i); ++i) kernels.push_back(runnable_kernel(i));
  // Units, inputs, outputs, steps, terms, phases: around the edges of vectors, tiles and spans.
  for (const Case& c :
       {Case{2, 1, 1, 1, 0, 1}, Case{5, 3, 2, 26, 1, 1}, Case{16, 17, 19, 25, 2, 2},
        Case{32, 1, 1, 27, 1, 2}, Case{37, 3, 2, 60, 3, 4}, Case{37, 3, 2, 60, 3, 1},
        Case{200, 3, 2, 4, 1, 1}, Case{187, 2, 5, 3, 2, 2}, Case{21, 3, 2, 53, 0, 1, kSoftplus},
        Case{37, 3, 2, 20, 2, 2, kTanh}, Case{110, 2, 1, 5, 2, 1, kSigmoid}})
    test(kernels, c);
  for (const Kernel* kernel : kernels) std::printf("checked %s\n", kernel->name);
  return failures != 0;
}
