// The kernel as two XLA custom calls. src/stressrnn/engine/compiled_engine.py is the other side.
#include "xla/ffi/api/ffi.h"

#include <cstdlib>
#include <memory>

#include "kernel.h"

namespace {

namespace ffi = xla::ffi;
using namespace stressrnn;
using In = ffi::Buffer<ffi::F32>;
using Out = ffi::ResultBuffer<ffi::F32>;

// Both calls take the problem's arrays first, in the order of Problem's members.
constexpr size_t kProblemArguments = 24;

class Arguments {
 public:
  explicit Arguments(ffi::RemainingArgs args) : args_(args) {}

  template <class T = float>
  const T* next() {
    const ffi::AnyBuffer buffer = at(position_++);
    return buffer.element_count() ? static_cast<const T*>(buffer.untyped_data()) : nullptr;
  }

  Problem problem(int64_t populations, int64_t activation) {
    const auto size = [&](size_t argument, size_t axis) { return at(argument).dimensions()[axis]; };
    constexpr size_t kOut = 2, kInputs = 4, kLogSd = 17;  // places among the arguments
    return {size(kInputs, 0), int(size(kInputs, 1)), int(size(kOut, 0)), int(size(kInputs, 2)),
            int(size(kOut, 1)), int(size(kLogSd, 1)), int(populations), Activation(activation),
            next(), next(), next(), next(),                                // weights
            next(), next<uint32_t>(), next<uint32_t>(), next<int32_t>(),   // trials
            by_unit(), by_unit(), by_unit(), by_unit(), by_unit(), by_unit(), by_unit(),
            next(), next(), next(), next(), next(),                        // terms
            next<int32_t>(), next<int32_t>(), next<int32_t>(), next()};
  }

 private:
  ByUnit by_unit() {
    const ffi::AnyBuffer buffer = at(position_);
    const size_t trials = buffer.dimensions()[0], phases = buffer.dimensions()[1];
    const size_t units = buffer.dimensions()[2];
    return {next(), trials > 1 ? phases * units : 0, phases > 1 ? units : 0};
  }

  ffi::AnyBuffer at(size_t i) const { return *args_.get<ffi::AnyBuffer>(i); }

  ffi::RemainingArgs args_;
  size_t position_ = 0;
};

// Each thread keeps its scratch between calls: fresh pages would cost as much as a trial.
char* scratch(size_t bytes) {
  thread_local std::unique_ptr<char, void (*)(void*)> memory(nullptr, std::free);
  thread_local size_t capacity = 0;
  if (bytes > capacity || bytes < capacity / 16) {
    memory.reset();
    memory.reset(static_cast<char*>(std::aligned_alloc(kAlignment, bytes)));
    capacity = memory ? bytes : 0;
  }
  return memory.get();
}

template <class Call>
ffi::Error run(int64_t isa, const Problem& problem, const Call& call) {
  const Kernel* kernel = runnable_kernel(int(isa));
  if (!kernel) return ffi::Error::InvalidArgument("this CPU cannot run that instruction set");
  char* memory = scratch(kernel->scratch_bytes(problem));
  if (!memory) return {ffi::ErrorCode::kResourceExhausted, "out of memory in the compiled engine"};
  call(*kernel, memory);
  return ffi::Error::Success();
}

const ffi::Error kStale = ffi::Error::InvalidArgument(
    "the compiled engine is from another version of stressrnn: reinstall the package");

ffi::Error observe(int64_t isa, int64_t activation, ffi::RemainingArgs args, Out rates, Out outputs,
                   Out drives, Out mean_rates) {
  if (args.size() != kProblemArguments + 2) return kStale;
  Arguments in(args);
  const Problem problem = in.problem(drives->dimensions()[2], activation);
  const Observation out = {in.next<int32_t>(),
                           in.next(),
                           rates->element_count() ? rates->typed_data() : nullptr,
                           outputs->typed_data(),
                           drives->typed_data(),
                           mean_rates->typed_data()};
  return run(isa, problem, [&](const Kernel& k, char* memory) { k.observe(problem, out, memory); });
}

ffi::Error gradient(int64_t isa, int64_t activation, ffi::RemainingArgs args, Out loss, Out w_rec,
                    Out w_in, Out w_out, Out x0, Out biases) {
  if (args.size() != kProblemArguments + 4) return kStale;
  Arguments in(args);
  const Problem problem = in.problem(0, activation);
  const Gradient out = {in.next(),          in.next(),           in.next(),
                        in.next(),          loss->typed_data(),  w_rec->typed_data(),
                        w_in->typed_data(), w_out->typed_data(), x0->typed_data(),
                        biases->element_count() ? biases->typed_data() : nullptr};
  return run(isa, problem,
             [&](const Kernel& k, char* memory) { k.gradient(problem, out, memory); });
}

auto binding() {
  return ffi::Ffi::Bind()
      .Attr<int64_t>("isa")
      .Attr<int64_t>("activation")
      .RemainingArgs()
      .Ret<In>()
      .Ret<In>()
      .Ret<In>()
      .Ret<In>();
}

}  // namespace

#pragma GCC visibility push(default)

XLA_FFI_DEFINE_HANDLER_SYMBOL(stressrnn_observe, observe, binding());
XLA_FFI_DEFINE_HANDLER_SYMBOL(stressrnn_gradient, gradient, binding().Ret<In>().Ret<In>());

extern "C" const char* stressrnn_instruction_set(int index) {
  const Kernel* kernel = runnable_kernel(index);
  return kernel ? kernel->name : nullptr;
}

#pragma GCC visibility pop
