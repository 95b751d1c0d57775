// The loss of a few trials and its gradient, by a sweep backward in time.
#pragma once

#include "forward.h"

namespace {

class Backward {
 public:
  Backward(Forward& forward, const stressrnn::Gradient& gradient)
      : forward_(forward), p(forward.p), w(forward.w), out(gradient) {
    clear(w.bias_gradient, w.width);
    clear(w.x0_gradient, w.padded);
    clear(w.gradient, w.cells());
  }

  // Adds the G trials that Forward has just run, with their outputs in `readout`.
  template <int G>
  void add() {
    Trial* trials = w.trials;
    for (int g = 0; g < G; ++g) {
      clear(trials[g].adjoint, w.padded);
      clear(trials[g].fired, 2 * size_t(w.sources));
    }
    for (int t = p.steps; t >= 0; --t) {
      const int span_start = t - t % kSpanSteps;
      Role roles[G];
      for (int g = 0; g < G; ++g) {
        const bool splits = forward_.phase_changes_at(trials[g], t);
        roles[g] = {!splits, t > 0};
        if (!splits) continue;
        const Role drives_alone = {true, false};  // Forward made two products here
        step_back<1>(trials + g, t, &drives_alone);
        add_span(trials[g], span_start);
        forward_.enter(trials[g], t - 1);
      }
      step_back<G>(trials, t, roles);
      for (int g = 0; g < G && t == span_start; ++g) add_span(trials[g], t);
    }
    for (int g = 0; g < G; ++g)
      for (int i = 0; i < w.padded; ++i) w.x0_gradient[i] += trials[g].adjoint[i];
  }

  void finish() const {
    *out.loss = float(loss_);
    copy(out.x0, w.x0_gradient, p.units);
    if (out.biases) copy(out.biases, w.bias_gradient, p.units + p.outputs);
    for (size_t j = 0; j < size_t(p.units); ++j) {
      copy(out.w_rec + j * p.units, w.gradient + j * w.width, p.units);
      copy_few(out.w_out + j * p.outputs, w.gradient + j * w.width + p.units, p.outputs);
    }
    for (size_t k = 0; k < size_t(p.inputs); ++k)
      copy(out.w_in + k * p.units, w.gradient + (w.padded + k) * w.width, p.units);
  }

 private:
  // Product t drives step t, or reads out step t - 1, or both.
  struct Role {
    bool drives, reads_out;
  };

  float* signal_at(const Trial& trial, int t) const {
    return trial.signals + size_t(t % kSpanSteps) * w.width;
  }

  // Takes each adjoint from the state after product t to the state before it.
  template <int G>
  void step_back(Trial* trials, int t, const Role* roles) {
    for (int g = 0; g < G; ++g) make_signal(trials[g], t, roles[g]);
    const Rows common = forward_.common_rows<G>(trials, t, kWithoutInputs, t & 1);
    dot_rows<G>(common, signal_at(*trials, t), trials->dots, w.apart);
    for (int g = 0; g < G; ++g) {
      Trial& trial = trials[g];
      const Bits* listed = w.listed;
      const float* dots = trial.dots;
      with_activation(p.activation, [&](auto f) {
        if (forward_.has_units_apart() || p.gain.data || out.rate_cotangent) {
          const float* gathered = gather(trial, t, roles[g]);
          move_adjoint(f, trial, t, roles[g], [=](size_t i) { return load(gathered + i); });
        } else {
          move_adjoint(f, trial, t, roles[g],
                       [=](size_t i) mutable { return deal_to_lanes(dots, listed[i / kLanes]); });
        }
      });
    }
  }

  // The gradient with respect to product t.
  void make_signal(const Trial& trial, int t, Role role) {
    const PerUnit scale = trial.scale;
    const float* adjoint = trial.adjoint;
    float *signal = signal_at(trial, t), *biases = w.bias_gradient;
    const size_t driven = role.drives ? w.padded : 0, width = w.width;
    for (size_t i = 0; i < driven; i += kLanes) store(signal + i, scale.at(i) * load(adjoint + i));
    for (size_t i = driven; i < width; i += kLanes) store(signal + i, Floats{});
    const int64_t scored = trial.index * p.steps + t - 1;
    for (int o = 0; o < p.outputs && role.reads_out; ++o) {
      const float output = trial.readout[size_t(t - 1) * p.outputs + o];
      const float error = output - out.target[scored * p.outputs + o];
      const float weighted = out.output_weight[scored] * error;
      signal[p.units + o] = 2 * weighted;
      loss_ += weighted * error;
    }
    for (size_t i = 0; i < width && out.biases; i += kLanes)
      store(biases + i, load(biases + i) + load(signal + i));
  }

  // The gradient with respect to the rates that product t took, where it has several parts.
  const float* gather(Trial& trial, int t, Role role) const {
    const Bits *listed = w.listed, *own = w.own, *active = trial.active + size_t(t) * w.vectors;
    const float *dots = trial.dots, *own_dots = trial.own_dots;
    const int32_t* is_own = w.is_own;
    float* to = trial.product;
    const size_t padded = w.padded;
    for (size_t i = 0; i < padded; i += kLanes)
      store(to + i, deal_to_lanes(dots, listed[i / kLanes]));
    if (forward_.has_units_apart()) {
      const Rows rows = forward_.own_rows(trial, t, kWithoutInputs, t & 1);
      dot_rows<1>(rows, signal_at(trial, t), trial.own_dots, 0);
      for (size_t v = forward_.first_own / kLanes, i = v * kLanes; i < padded; i += kLanes, ++v) {
        const Floats dealt = deal_to_lanes(own_dots, active[v] & own[v]);
        store(to + i, choose(load<Ints>(is_own + i), dealt, load(to + i)));
      }
    }
    for (int j = 0; j < p.units && p.gain.data; ++j) to[j] *= trial.gain[j];
    if (!out.rate_cotangent || !role.reads_out) return to;
    const float* cotangent = out.rate_cotangent + (trial.index * p.steps + t - 1) * p.units;
    for (int j = 0; j < p.units; ++j) to[j] += cotangent[j];
    return to;
  }

  // `of_rates` gives that gradient a vector at a time, with scraps for the silent units.
  template <class Activation, class OfRates>
  void move_adjoint(Activation f, Trial& trial, int t, Role role, OfRates of_rates) {
    const float rate_weight = role.reads_out ? out.rate_weight[trial.index * p.steps + t - 1] : 0;
    const PerUnit leak = trial.leak, alive = trial.alive;
    const float *rates = trial.activity + size_t(t) * w.sources;
    const uint32_t step_bit = 1u << t % kSpanSteps % 32;
    uint32_t* fired = trial.fired + t % kSpanSteps / 32 * w.sources;
    float* adjoint = trial.adjoint;
    Floats squares = {};
    const size_t padded = w.padded, last = padded - kLanes;
    for (size_t i = 0; i < padded; i += kLanes) {
      const Floats rate = load(rates + i), after = load(adjoint + i);
      const Ints on = f.on(rate) & (alive.at(i) != 0);
      const Floats of_rate = of_rates(i) + 2 * rate_weight * rate;
      const Floats of_state = keep(on, f.times_slope(rate, of_rate));
      store(adjoint + i, role.drives ? leak.at(i) * after + of_state : after + of_state);
      store(fired + i, load<Words>(fired + i) | (Words(on) & step_bit));
      squares += rate * rate;
    }
    store(adjoint + last, keep(w.last_units, load(adjoint + last)));
    for (int k = 0; k < p.inputs; ++k) fired[padded + k] |= step_bit;
    loss_ += rate_weight * total(squares);
  }

  void add_span(const Trial& trial, int first_step) {
    int count = 0;
    for (int j = 0; j < w.sources; ++j) {
      w.list[count] = uint16_t(j);
      count += (trial.fired[j] | trial.fired[w.sources + j]) != 0;
    }
    const float* activity = trial.activity + size_t(first_step) * w.sources;
    const Span span = {activity, w.sources, trial.signals, trial.fired};
    add_outer_products(w.gradient, w.width, w.list, count, span,
                       p.gain.data ? trial.gain : nullptr, trial.factors);
    clear(trial.fired, 2 * size_t(w.sources));
  }

  Forward& forward_;
  const stressrnn::Problem& p;
  Workspace& w;
  const stressrnn::Gradient out;
  double loss_ = 0;
};

}  // namespace
