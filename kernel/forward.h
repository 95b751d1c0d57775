// A few trials forward in time, side by side, each under its own stress and noise.
#pragma once

#include "synapses.h"

namespace {

class Forward : public Synapses {
 public:
  // With `keep_history`, trials leave their activity at every step in the workspace.
  Forward(const stressrnn::Problem& problem, const int32_t* population, char* scratch,
          bool keep_history)
      : Synapses(problem, population, scratch), keep_history_(keep_history) {
    for (Trial& trial : w.trials) clear(trial.active, (slot(p.steps) + 1) * w.vectors);
  }

  // Calls body(Count<G>, first trial) for successive groups of G trials.
  template <class Body>
  void for_groups(const Body& body) {
    for (int64_t first = 0; first < p.trials;) {
      alone = !worth_sharing();
      if (!alone && first + kTogether <= p.trials) {
        body(Count<kTogether>{}, first);
        first += kTogether;
      } else {
        body(Count<1>{}, first++);
      }
    }
  }

  // After each step of each trial, calls on_step(trial, step, rates, columns), where `columns`
  // holds the outputs and then the drives.
  template <int G, class OnStep>
  void run(int64_t first, const OnStep& on_step) {
    Trial* trials = w.trials;
    const auto report = [&](Trial& trial, int t) {
      on_step(trial, t - 1, trial.activity + slot(t) * w.sources, trial.product + p.units);
    };
    for (int g = 0; g < G; ++g) begin(trials[g], first + g);
    int64_t rows_used = 0;
    for (int t = 0;; ++t) {
      bool splits[G];
      for (int g = 0; g < G; ++g) {
        splits[g] = phase_changes_at(trials[g], t);
        if (!splits[g]) continue;
        // The last step is read out under its own stress, by a product of its own.
        multiply<1>(trials + g, t);
        report(trials[g], t);
        enter(trials[g], t);
        fire(trials[g], t, false);
      }
      rows_used += multiply<G>(trials, t);
      for (int g = 0; g < G; ++g) {
        if (t > 0 && !splits[g]) report(trials[g], t);
        if (t < p.steps) fire(trials[g], t + 1, true);
      }
      if (t == p.steps) break;
    }
    mostly_active_ = 5 * rows_used > 2 * int64_t(p.steps + 1) * p.units;
  }

  bool phase_changes_at(const Trial& trial, int t) const {
    return p.phase && t > 0 && t < p.steps && phase_of(trial, t) != phase_of(trial, t - 1);
  }

  // Takes on the trial's stress at step t.
  void enter(Trial& trial, int t) const {
    trial.phase = phase_of(trial, t);
    const auto now = [&](stressrnn::ByUnit each) { return each.at(trial.index, trial.phase); };
    if (p.gain.data) copy(trial.gain, now(p.gain), p.units);
    if (p.current.data) copy_padded(trial.current, now(p.current), p.units, w.width);
    const float *alpha = now(p.alpha), *excitability = now(p.excitability), *sd = now(p.noise_sd);
    trial.leak.set(p.units, [=](int j) { return 1 - alpha[j]; });
    trial.scale.set(p.units, [=](int j) { return alpha[j] * excitability[j]; });
    trial.noise_sd.set(p.units, [=](int j) { return sd[j]; });
    enter_phase(trial);
  }

 private:
  size_t slot(int t) const { return keep_history_ ? t : 0; }

  int phase_of(const Trial& trial, int t) const {
    return p.phase ? p.phase[trial.index * p.steps + t] : 0;
  }

  // Trials side by side share each load of a weight, but each multiplies rows that only the others
  // need. One alone is as fast while its active rows stay in the L1 cache and loads are wide.
  bool worth_sharing() const {
    if (2 * own_units > p.units) return false;
    if (p.activation != stressrnn::kRelu || p.units > 256) return true;
    if (!own_units && kLanes < 16) return true;
    // Where units have own rows, sharing changes the order of a sum. A batch of training is always
    // the same, but an observed trial must not depend on those before it.
    if (own_units && !keep_history_) return false;
    return mostly_active_;
  }

  void begin(Trial& trial, int64_t index) const {
    trial.index = index;
    copy_padded(trial.x, p.x0, p.units, w.padded);
    const float* alive = p.alive.at(index, 0);
    trial.alive.set(p.units, [=](int j) { return alive[j]; });
    for (int j = p.units; j < w.sources; ++j) trial.gain[j] = 1;
    enter(trial, 0);
    fire(trial, 0, false);
  }

  // Each trial's product at step t. Returns the number of common rows that it took.
  template <int G>
  int multiply(Trial* trials, int t) const {
    const float* sent = p.gain.data ? trials->sent : trials->activity + slot(t) * w.sources;
    const float* start = p.current.data ? trials->current : nullptr;
    const auto add_own_rows = [&] {
      for (size_t g = 0; g < G; ++g) {
        const Rows own = own_rows(trials[g], slot(t), kWithInputs, t & 1);
        const float* its_start = start ? start + g * w.apart : nullptr;
        combine_rows<1>(own, sent + g * w.apart, its_start, trials[g].product, 0);
      }
      start = trials->product;
    };
    // Own rows come last on the way up and first on the way down, as the inputs do in one list.
    if (has_rows_apart() && t & 1) add_own_rows();
    const Rows common = common_rows<G>(trials, slot(t), kWithInputs, t & 1);
    combine_rows<G>(common, sent, start, trials->product, w.apart);
    start = trials->product;
    if (has_rows_apart() && !(t & 1)) add_own_rows();
    return common.count;
  }

  // Works out what each source sends on step t. If `moves`, the state first makes step t - 1.
  void fire(Trial& trial, int t, bool moves) const {
    const PerUnit leak = trial.leak, scale = trial.scale, sd = trial.noise_sd, alive = trial.alive;
    if (moves && (sd.varies || sd.data[0] != 0)) {
      normals.fill(kNoiseStream, p.trial_id[trial.index], t - 1, p.units, w.normals);
    } else if (moves) {
      clear(w.normals, w.padded);
    }
    const float *drive = trial.product, *z = w.normals;
    float *x = trial.x, *activity = trial.activity + slot(t) * w.sources;
    Bits* active = trial.active + slot(t) * w.vectors;
    const size_t padded = w.padded, last = padded - kLanes;
    with_activation(p.activation, [=](auto f) {
      for (size_t i = 0, v = 0; i < padded; i += kLanes, ++v) {
        Floats state = load(x + i);
        if (moves) {
          const Floats kicked = leak.at(i) * state + sd.at(i) * load(z + i);
          store(x + i, state = scale.at(i) * load(drive + i) + kicked);
        }
        const Ints on = f.on(state) & (alive.at(i) != 0);
        store(activity + i, keep(on, f.rate(state)));
        active[v] = Bits(lane_bits(on));
      }
    });
    store(activity + last, keep(w.last_units, load(activity + last)));
    active[last / kLanes] &= Bits(lane_bits(w.last_units));

    const int64_t now = trial.index * p.steps + t;
    for (int k = 0; k < p.inputs; ++k)
      activity[padded + k] = t < p.steps ? p.u[now * p.inputs + k] : 0;
    if (!p.gain.data) return;
    for (size_t j = 0, end = padded + p.inputs; j < end; ++j)
      trial.sent[j] = activity[j] * trial.gain[j];
  }

  const bool keep_history_;
  bool mostly_active_ = false;  // in the last group
};

}  // namespace
