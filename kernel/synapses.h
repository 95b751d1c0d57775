// The weights under stress: the rows that all trials share, and those of each trial's own.
#pragma once

#include "activation.h"
#include "products.h"
#include "workspace.h"

namespace {

constexpr uint32_t kNoiseStream = 0;  // weight term k draws from stream k + 1

enum Inputs { kWithInputs, kWithoutInputs };

class Synapses {
 public:
  // `population` may be null when the problem has no populations.
  Synapses(const stressrnn::Problem& problem, const int32_t* population, char* scratch)
      : p(problem), w(problem, scratch), normals(problem.key), population_(population) {
    for (int k = 0; k < p.terms; ++k) {
      const float* targets = p.targets + size_t(k) * p.units;
      w.targets[k].set(p.units, [=](int j) { return targets[j] != 0; });
    }
    for (int q = 0; q < p.populations; ++q)
      w.members[q].set(p.units, [=](int j) { return population[j] == q; });
    clear(w.own, w.vectors);
    clear(w.inputs, w.vectors);
    clear(w.is_own, w.sources);
    for (Trial& trial : w.trials) {
      for (int j = 0; j < w.sources; ++j) trial.factors[j] = nullptr;
      for (int i = 0; i < w.width; ++i) trial.input_factors[i] = 1;
    }
    for (int j = 0; j < p.units; ++j) lay_out_unit(j);
    for (int k = 0; k < p.inputs; ++k) lay_out_input(k);
  }

  // Takes on the stress of the trial's phase. Its own rows follow when they are next needed.
  void enter_phase(Trial& trial) const {
    for (int v = 0; v < w.vectors; ++v) trial.stale[v] = w.own[v] & ~w.inputs[v];
    if (!p.input_gain.data) return;
    copy(trial.input_factors, p.input_gain.at(trial.index, trial.phase), p.units);
    for (int k = 0; k < p.inputs; ++k) {
      const float* from = p.w_in + size_t(k) * p.units;
      float* to = row(trial.matrix, w.padded + k);
      for (int i = 0; i < p.units; ++i) to[i] = from[i] * trial.input_factors[i];
      clear(to + p.units, w.width - p.units);
    }
  }

  // The rows of the first matrix that any of G trials needs at a step of its history. Those are
  // the shared ones or, for a trial alone, all. Leaves their bits in the workspace's `listed`.
  template <int G>
  Rows common_rows(Trial* trials, size_t slot, Inputs inputs, bool reversed) const {
    uint16_t* end = w.list;
    for (int v = 0; v < w.vectors; v += kVectorsInWord) {
      uint64_t word = 0;
      UNROLL for (int g = 0; g < G; ++g) word |= needed(trials[g], slot, inputs, v);
      if (alone) {
        draw_stale(*trials, word, v);
      } else {
        word &= ~load<uint64_t>(w.own + v);
      }
      __builtin_memcpy(w.listed + v, &word, sizeof word);
      end = append_sources(end, word, v);
    }
    return listed_rows(w.trials->matrix, end, reversed);
  }

  // The rest that a trial needs, where it `has_rows_apart`.
  Rows own_rows(Trial& trial, size_t slot, Inputs inputs, bool reversed) const {
    uint16_t* end = w.list;
    for (int v = 0; v < w.vectors; v += kVectorsInWord) {
      const uint64_t own = load<uint64_t>(w.own + v), word = own & needed(trial, slot, inputs, v);
      if (!own) continue;
      draw_stale(trial, word, v);
      end = append_sources(end, word, v);
    }
    return listed_rows(trial.matrix, end, reversed);
  }

  bool has_units_apart() const { return own_units && !alone; }
  bool has_rows_apart() const { return (own_units || p.input_gain.data) && !alone; }

  const stressrnn::Problem p;
  Workspace w;
  const Normals normals;
  int own_units = 0, first_own = 0;
  bool alone = true;  // whether trials run one at a time, in the first trial's arrays

 private:
  float* row(float* matrix, int j) const { return matrix + size_t(j) * w.width; }

  // A source that never fires never has its row drawn.
  ALWAYS_INLINE void draw_stale(Trial& trial, uint64_t needed, int first_vector) const {
    for (uint64_t due = needed & load<uint64_t>(trial.stale + first_vector); due; due &= due - 1) {
      const int bit = __builtin_ctzll(due), vector = first_vector + bit / (8 * sizeof(Bits));
      const int lane = bit % (8 * sizeof(Bits)), j = vector * kLanes + lane;
      stress_row(j, trial.index, trial.phase, row(trial.matrix, j), trial.factors[j]);
      trial.stale[vector] ^= Bits(1 << lane);
    }
  }

  uint64_t needed(const Trial& trial, size_t slot, Inputs inputs, int vector) const {
    const uint64_t units = load<uint64_t>(trial.active + slot * w.vectors + vector);
    return inputs == kWithInputs ? units | load<uint64_t>(w.inputs + vector) : units;
  }

  Rows listed_rows(const float* matrix, uint16_t* end, bool reversed) const {
    const int count = int(end - w.list);
    if (count) end[0] = end[1] = end[2] = end[-1];  // dot_rows overshoots: give it rows that exist
    return {matrix, w.width, w.list, count, reversed};
  }

  void make_own(int j) {
    w.own[j / kLanes] |= Bits(1 << j % kLanes);
    w.is_own[j] = -1;
    if (j < p.units && own_units++ == 0) first_own = j;
  }

  void lay_out_unit(int j) {
    Trial& first = w.trials[0];
    bool stressed = false, varies = false;
    for (int k = 0; k < p.terms; ++k) {
      const bool is_source = p.sources[size_t(k) * p.units + j] != 0;
      stressed |= is_source;
      varies |= is_source && !p.steady[k];
    }
    if (varies) {
      make_own(j);
      for (Trial& trial : w.trials) trial.factors[j] = row(trial.factor_rows, j);
    } else if (stressed) {
      stress_row(j, 0, 0, row(first.matrix, j), row(first.factor_rows, j));
      for (Trial& trial : w.trials) trial.factors[j] = row(first.factor_rows, j);
    } else {
      copy(row(first.matrix, j), p.w_rec + size_t(j) * p.units, p.units);
      finish_row(j, row(first.matrix, j));
    }
  }

  void lay_out_input(int k) {
    const int j = w.padded + k;
    w.inputs[j / kLanes] |= Bits(1 << j % kLanes);
    copy_padded(row(w.trials->matrix, j), p.w_in + size_t(k) * p.units, p.units, w.width);
    if (!p.input_gain.data) return;
    make_own(j);
    for (Trial& trial : w.trials) trial.factors[j] = trial.input_factors;
  }

  // Fills in the columns after the units.
  void finish_row(int j, float* weights) const {
    const float* readout = p.w_out + size_t(j) * p.outputs;
    for (int i = p.units; i < w.width; ++i)
      weights[i] = i - p.units < p.outputs ? readout[i - p.units] : 0;
    for (int q = 0; q < p.populations; ++q) {
      const UnitSet members = w.members[q];
      Floats sum = {};
      for (int i = members.begin; i < members.end; i += kLanes)
        sum += keep(load<Ints>(members.mask + i), load(weights + i));
      weights[p.units + p.outputs + population_[j] * p.populations + q] = total(sum);
    }
  }

  // Draws a trial's factors for source j, and the weights that they give.
  void stress_row(int j, int64_t trial, int phase, float* to, float* factor) const {
    constexpr float kRemoved = -1000, kLeast = -80;  // as logarithms of factors
    const int units = p.units, padded = w.padded, width = w.width;
    const float* z = w.normals;
    for (int i = 0; i < width; i += kLanes) store(factor + i, Floats{});
    for (int k = 0; k < p.terms; ++k) {
      if (p.sources[size_t(k) * units + j] == 0 || !p.acts[phase * p.terms + k]) continue;
      const UnitSet targets = w.targets[k];
      if (p.lasting[k] < 0) {
        normals.fill(k + 1, p.trial_id[trial], j, targets.end, w.normals);
      } else {
        copy_padded(w.normals, p.draws + (size_t(p.lasting[k]) * units + j) * units, units, padded);
      }
      const float cutoff = p.cutoff[trial * p.terms + k];
      const float mean = p.log_mean[trial * p.terms + k], sd = p.log_sd[trial * p.terms + k];
      for (int i = targets.begin; i < targets.end; i += kLanes) {
        const Floats here = load(z + i);
        const Floats drawn = choose(here < cutoff, Floats{} + kRemoved, mean + sd * here);
        store(factor + i, load(factor + i) + keep(load<Ints>(targets.mask + i), drawn));
      }
    }
    for (int i = 0; i < width; i += kLanes)
      store(factor + i, keep(load(factor + i) > kLeast, exponential(load(factor + i)).value()));
    const float* weights = p.w_rec + size_t(j) * units;
    int i = 0;
    for (; i + kLanes <= units; i += kLanes) store(to + i, load(weights + i) * load(factor + i));
    for (; i < units; ++i) to[i] = weights[i] * factor[i];
    finish_row(j, to);
  }

  const int32_t* population_;
};

}  // namespace
