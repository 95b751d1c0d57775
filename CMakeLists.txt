# Builds the compiled engine. If this fails, pyproject.toml installs the package without it.
cmake_minimum_required(VERSION 3.20)
project(stressrnn LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Never -ffast-math, which removes the NaN checks, nor -march=native, which ties a build to one CPU.
add_compile_options(-Wall -Wextra -Wno-psabi -ffp-contract=fast -fno-math-errno)

add_library(kernels STATIC kernel/dispatch.cc)

function(add_instruction_set name lanes)
  add_library(${name} OBJECT kernel/kernel.cc)
  target_compile_definitions(${name} PRIVATE STRESSRNN_ISA=${name} STRESSRNN_LANES=${lanes})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_sources(kernels PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

add_instruction_set(portable 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 8 -mavx2 -mfma)
  # GCC 12 warns about its own AVX-512 header.
  add_instruction_set(avx512 16 -mavx512f -mavx2 -mfma $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  target_compile_definitions(kernels PRIVATE STRESSRNN_X86)
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import jaxlib; print(jaxlib.__path__[0])"
    OUTPUT_VARIABLE JAXLIB OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  add_library(_kernel MODULE kernel/ffi.cc)
  set_target_properties(_kernel PROPERTIES PREFIX "" SUFFIX ".so")
  target_include_directories(_kernel SYSTEM PRIVATE ${JAXLIB}/include)
  target_link_libraries(_kernel PRIVATE kernels)
  install(TARGETS _kernel LIBRARY DESTINATION stressrnn)
else()
  # The kernel's own test, which needs no Python: for sanitizers and emulators.
  # `wide` is the 16-lane layout of AVX-512 in instructions that any CPU has.
  add_instruction_set(wide 16)
  add_executable(selftest tests/kernel/selftest.cc)
  target_include_directories(selftest PRIVATE kernel)
  target_link_libraries(selftest PRIVATE kernels)
endif()
