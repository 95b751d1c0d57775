// The loss of a trial and its gradient, by a sweep backward in time.
#pragma once

#include "forward.h"

namespace {

class Backward {
 public:
  Backward(Forward& forward, const stressrnn::Gradient& gradient)
      : forward_(forward), p(forward.p), w(forward.w), g(gradient) {
    clear(w.zeros, w.padded);
    clear(w.bias_gradient, w.width);
    clear(w.gradient, size_t(w.sources) * w.width);
    clear(w.x0_gradient, w.padded);
    clear(w.fired, w.sources);
    clear(w.signals, size_t(kSpanSteps) * w.width);
  }

  // Adds the trial that Forward has just run, with its outputs in the workspace's `readout`.
  void add(int64_t trial) {
    clear(w.adjoint, w.padded);
    for (int t = p.steps; t >= 0; --t) {
      if (forward_.phase_changes_at(t)) {  // Forward made two products here
        step_back(trial, t, true, false);
        add_span(t - t % kSpanSteps);
        forward_.enter(forward_.phase_of(t - 1));
        step_back(trial, t, false, true);
      } else {
        step_back(trial, t, true, t > 0);
      }
      if (t % kSpanSteps == 0) add_span(t);
    }
    for (int i = 0; i < w.padded; i += kLanes)
      store(w.x0_gradient + i, load(w.x0_gradient + i) + load(w.adjoint + i));
  }

  void finish() const {
    *g.loss = float(loss_);
    copy(g.x0, w.x0_gradient, p.units);
    if (g.biases) copy(g.biases, w.bias_gradient, p.units + p.outputs);
    for (size_t j = 0; j < size_t(p.units); ++j) {
      copy(g.w_rec + j * p.units, w.gradient + j * w.width, p.units);
      copy(g.w_out + j * p.outputs, w.gradient + j * w.width + p.units, p.outputs);
    }
    for (size_t k = 0; k < size_t(p.inputs); ++k)
      copy(g.w_in + k * p.units, w.gradient + (w.padded + k) * w.width, p.units);
  }

 private:
  // Takes the adjoint from the state after product t to the state before it. That product drives
  // step t, or reads out step t - 1, or both.
  void step_back(int64_t trial, int t, bool drives, bool reads_out) {
    const int slot = t % kSpanSteps, padded = w.padded;
    const int64_t scored = trial * p.steps + t - 1;
    const float *alpha = drives ? w.alpha : w.zeros, *gain = w.gain;
    const float* excitability = w.excitability;
    float *signal = w.signals + size_t(slot) * w.width, *adjoint = w.adjoint;
    for (int i = 0; i < padded; i += kLanes)
      store(signal + i, load(alpha + i) * load(adjoint + i) * load(excitability + i));
    float loss = 0;
    for (int o = 0; o < p.outputs; ++o) {
      const size_t at = size_t(t - 1) * p.outputs + o;
      const float error = reads_out ? w.readout[at] - g.target[scored * p.outputs + o] : 0;
      const float weighted = reads_out ? g.output_weight[scored] * error : 0;
      signal[p.units + o] = 2 * weighted;
      loss += weighted * error;
    }
    if (g.biases) {
      for (int i = 0; i < w.width; i += kLanes)
        store(w.bias_gradient + i, load(w.bias_gradient + i) + load(signal + i));
    }

    uint16_t* active = w.active + size_t(t) * w.list_size;
    const int count = w.active_count[t];
    if (p.phase) forward_.refresh(active, count);
    clear(active + count, 3);  // dot_rows overshoots: give it a row that exists
    dot_rows(w.matrix, w.width, active, count, t & 1, signal, w.dots);

    const float rate_weight = reads_out ? g.rate_weight[scored] : 0;
    const float *rates = w.activity + size_t(t) * w.sources, *dots = w.dots;
    uint32_t* fired = w.fired;
    Floats squares = {};
    for (int i = 0; i < padded; i += kLanes) {
      const Floats after = load(adjoint + i), rate = load(rates + i);
      const Ints on = rate != 0;
      const Floats leaked = after - load(alpha + i) * after + 2 * rate_weight * rate;
      store(adjoint + i, leaked + load(gain + i) * deal_to_lanes(dots, on));
      store(fired + i, load<Words>(fired + i) | (Words(on) & (1u << slot)));
      squares += rate * rate;
    }
    for (int k = 0; k < p.inputs; ++k) fired[padded + k] |= 1u << slot;
    loss_ += loss + rate_weight * total(squares);
    if (g.rate_cotangent && reads_out) {
      const float* cotangent = g.rate_cotangent + scored * p.units;
      for (int i = 0; i < count; ++i) adjoint[active[i]] += cotangent[active[i]];
    }
  }

  void add_span(int first_step) {
    uint16_t* end = w.span_rows;
    for (int i = 0; i < w.sources; i += kLanes)
      end = append_lanes(end, lane_bits(load<Ints>(w.fired + i) != 0), i);
    const Span span = {w.activity + size_t(first_step) * w.sources, w.sources, w.signals, w.fired};
    add_outer_products(w.gradient, w.width, w.span_rows, int(end - w.span_rows), span, w.gain,
                       w.factors);
    clear(w.fired, w.sources);
  }

  Forward& forward_;
  const stressrnn::Problem p;
  const Workspace w;
  const stressrnn::Gradient g;
  double loss_ = 0;
};

}  // namespace
