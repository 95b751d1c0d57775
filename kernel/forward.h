// One trial forward in time, under its own stress and noise.
#pragma once

#include "products.h"
#include "workspace.h"

namespace {

constexpr uint32_t kNoiseStream = 0;  // weight term k draws from stream k + 1

class Forward {
 public:
  // `population` may be null when the problem has no populations.
  Forward(const stressrnn::Problem& problem, const int32_t* population, char* scratch)
      : p(problem), w(problem, scratch), population_(population), normals_(problem.key) {
    for (int i = 0; i < w.width; ++i) w.input_factors[i] = 1;
    for (int j = 0; j < w.padded; ++j) {
      const bool unit = j < p.units;
      w.is_unit[j] = -unit;
      w.alive[j] = 0;
      w.stressed[j] = 0;
      for (int k = 0; k < p.terms; ++k) {
        const size_t at = size_t(k) * p.units + j;
        if (unit && p.sources[at] != 0) w.stressed[j] = -1;
        w.target_mask[k * w.padded + j] = unit ? p.targets[at] : 0;
      }
      for (int q = 0; q < p.populations; ++q)
        w.member[q * w.padded + j] = unit && population[j] == q;
    }
    for (int j = 0; j < w.sources; ++j) lay_out_row(j);
  }

  // Runs a trial. With `keep_history`, leaves its activity in the workspace. After each step, calls
  // on_step(step, rates, columns), where `columns` holds the outputs and then the drives.
  template <class OnStep>
  void run(int64_t trial, bool keep_history, const OnStep& on_step) {
    trial_ = trial;
    const uint32_t id = p.trial_id[trial];
    copy_padded(w.x, p.x0, p.units, w.padded);
    const float* alive = p.alive.at(trial, 0);
    for (int j = 0; j < p.units; ++j) w.alive[j] = -(alive[j] != 0);
    enter(phase_of(0));
    clear(w.normals, w.padded);

    for (int t = 0;; ++t) {
      const size_t slot = keep_history ? t : 0;
      float* activity = w.activity + slot * w.sources;
      uint16_t* active = w.active + slot * w.list_size;
      const bool splits = phase_changes_at(t);
      if (splits) {  // the last step is read out under its own stress, by a product of its own
        const int count = fire(t, activity, active);
        combine_rows(w.matrix, w.width, active, count, t & 1, w.sent, w.product);
        on_step(t - 1, activity, w.product + p.units);
        enter(phase_of(t));
      }
      const int count = fire(t, activity, active);
      // Independent work, which the processor overlaps with the wait for the list.
      if (noisy_ && t < p.steps) normals_.fill(kNoiseStream, id, t, p.units, w.normals);
      combine_rows(w.matrix, w.width, active, count, t & 1, w.sent, w.product);
      if (t > 0 && !splits) on_step(t - 1, activity, w.product + p.units);
      if (t == p.steps) return;
      integrate();
    }
  }

  int phase_of(int t) const { return p.phase ? p.phase[trial_ * p.steps + t] : 0; }

  bool phase_changes_at(int t) const {
    return p.phase && t > 0 && t < p.steps && phase_of(t) != phase_of(t - 1);
  }

  // Takes on this trial's stress in a phase. Stressed rows follow when they are next needed.
  void enter(int phase) {
    phase_ = phase;
    copy(w.gain, p.gain.at(trial_, phase), p.units);
    copy_padded(w.alpha, p.alpha.at(trial_, phase), p.units, w.padded);
    copy_padded(w.noise_sd, p.noise_sd.at(trial_, phase), p.units, w.padded);
    copy_padded(w.excitability, p.excitability.at(trial_, phase), p.units, w.padded);
    copy_padded(w.current, p.current.at(trial_, phase), p.units, w.padded);
    __builtin_memcpy(w.stale, w.stressed, w.padded * sizeof *w.stale);
    noisy_ = false;
    for (int j = 0; j < p.units; ++j) noisy_ |= w.noise_sd[j] != 0;
    if (!p.input_gain.data) return;
    copy(w.input_factors, p.input_gain.at(trial_, phase), p.units);
    for (size_t k = 0; k < size_t(p.inputs); ++k) {
      float* to = row(w.padded + int(k));
      for (int i = 0; i < p.units; ++i) to[i] = p.w_in[k * p.units + i] * w.input_factors[i];
    }
  }

  void refresh(const uint16_t* rows, int count) {
    for (int i = 0; i < count; ++i)
      if (w.stale[rows[i]]) stress_row(rows[i]);
  }

  const stressrnn::Problem p;
  const Workspace w;

 private:
  float* row(int j) const { return w.matrix + size_t(j) * w.width; }

  void lay_out_row(int j) {
    const int input = j - w.padded;
    w.gain[j] = 1;
    w.factors[j] = nullptr;
    if (j < p.units) {
      copy(row(j), p.w_rec + size_t(j) * p.units, p.units);
      copy_padded(row(j) + p.units, p.w_out + size_t(j) * p.outputs, p.outputs, w.width - p.units);
      sum_pathways(j);
      if (w.stressed[j]) w.factors[j] = w.factor_rows + size_t(j) * w.width;
    } else if (input >= 0 && input < p.inputs) {
      copy_padded(row(j), p.w_in + size_t(input) * p.units, p.units, w.width);
      if (p.input_gain.data) w.factors[j] = w.input_factors;
    }
  }

  void sum_pathways(int j) {
    const float* weights = row(j);
    for (int q = 0; q < p.populations; ++q) {
      const float* member = w.member + q * w.padded;
      Floats sum = {};
      for (int i = 0; i < w.padded; i += kLanes)
        sum += keep(load(member + i) != 0, load(weights + i));
      row(j)[p.units + p.outputs + population_[j] * p.populations + q] = total(sum);
    }
  }

  // Draws this trial's factors for source j. A source that never fires never gets here.
  void stress_row(int j) {
    constexpr float kLog2e = 1.44269504f;
    const int units = p.units, padded = w.padded;
    const float* z = w.normals;
    float* factor = w.factors[j];
    for (int i = 0; i < w.width; i += kLanes) store(factor + i, Floats{} + 1.0f);
    for (int k = 0; k < p.terms; ++k) {
      if (p.sources[size_t(k) * units + j] == 0 || !p.acts[phase_ * p.terms + k]) continue;
      if (p.lasting[k] < 0) {
        normals_.fill(k + 1, p.trial_id[trial_], j, units, w.normals);
      } else {
        copy_padded(w.normals, p.draws + (size_t(p.lasting[k]) * units + j) * units, units, padded);
      }
      const float cutoff = p.cutoff[trial_ * p.terms + k];
      const float mean = kLog2e * p.log_mean[trial_ * p.terms + k], sd = kLog2e * p.log_sd[k];
      const float* mask = w.target_mask + k * padded;
      for (int i = 0; i < padded; i += kLanes) {
        const Ints targeted = load(mask + i) != 0, removed = targeted & (load(z + i) < cutoff);
        const Floats exponent = keep(targeted, mean + sd * load(z + i));
        store(factor + i, keep(~removed, load(factor + i) * power_of_two(exponent)));
      }
    }
    const float* weights = p.w_rec + size_t(j) * units;
    float* to = row(j);
    int i = 0;
    for (; i + kLanes <= units; i += kLanes) store(to + i, load(weights + i) * load(factor + i));
    for (; i < units; ++i) to[i] = weights[i] * factor[i];
    sum_pathways(j);
    w.stale[j] = 0;
  }

  // Turns the state into rates, and lists the sources that act on step t. Returns their number.
  int fire(int t, float* activity, uint16_t* active) {
    const float *x = w.x, *gain = w.gain;
    const int32_t *stale = w.stale, *alive = w.alive;
    float* sent = w.sent;
    const int padded = w.padded;
    uint16_t* end = active;
    Ints first_spike = {};
    for (int i = 0; i < padded; i += kLanes) {
      const Floats state = load(x + i);
      // NaN counts as active, so that divergence shows.
      const Ints on = ~(state <= 0) & load<Ints>(alive + i);
      const Floats rate = keep(on, state);
      store(activity + i, rate);
      store(sent + i, rate * load(gain + i));
      first_spike |= on & load<Ints>(stale + i);
      end = append_lanes(end, lane_bits(on), i);
    }
    w.active_count[t] = int(end - active);
    if (lane_bits(first_spike)) refresh(active, w.active_count[t]);
    for (int k = 0; k < p.inputs; ++k) {
      const float u = t < p.steps ? p.u[(trial_ * p.steps + t) * p.inputs + k] : 0;
      activity[padded + k] = sent[padded + k] = u;
      *end++ = uint16_t(padded + k);
    }
    return int(end - active);
  }

  void integrate() {
    const float *alpha = w.alpha, *drive = w.product, *sd = w.noise_sd, *z = w.normals;
    const float *excitability = w.excitability, *current = w.current;
    float* x = w.x;
    const int padded = w.padded, last = padded - kLanes;
    for (int i = 0; i < padded; i += kLanes) {
      const Floats state = load(x + i);
      const Floats input = load(excitability + i) * (load(drive + i) + load(current + i));
      store(x + i, state + load(alpha + i) * (input - state) + load(sd + i) * load(z + i));
    }
    store(x + last, keep(load<Ints>(w.is_unit + last), load(x + last)));
  }

  const int32_t* population_;
  const Normals normals_;
  int64_t trial_ = 0;
  int phase_ = 0;
  bool noisy_ = false;
};

}  // namespace
