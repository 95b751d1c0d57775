// Chooses among the instruction sets at run time. Compiled for the oldest CPU.
#include "kernel.h"

namespace stressrnn {

extern const Kernel portable, avx2, avx512;

const Kernel* runnable_kernel(int index) {
#ifdef STRESSRNN_X86
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (has_avx2 && __builtin_cpu_supports("avx512f") && index-- == 0) return &avx512;
  if (has_avx2 && index-- == 0) return &avx2;
#endif
  return index == 0 ? &portable : nullptr;
}

}  // namespace stressrnn
