# The tests name their own lines, so these have debug information.
function(stepscope_waits name)
  add_library(${name} OBJECT waits.cpp)
  stepscope_compile_options(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name} PRIVATE STEPSCOPE_WAITS=${name})
  target_compile_options(${name} PRIVATE -g ${ARGN})
endfunction()
stepscope_waits(wait_optimised -O2 -fomit-frame-pointer)
stepscope_waits(wait_unoptimised -O0)

stepscope_test(sampler_tests sampler_test.cpp)
target_compile_options(sampler_tests PRIVATE -g "SHELL:-include support/without_torch_check.h")
target_link_libraries(sampler_tests PRIVATE stepscope::stepscope wait_optimised wait_unoptimised)

stepscope_test(stack_lock_tests stack_locks_test.cpp
               ${PROJECT_SOURCE_DIR}/src/capture/stacks/stack_locks.cpp)
target_include_directories(stack_lock_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)

add_library(python_probe MODULE python_probe.cpp)
stepscope_compile_options(python_probe COLD)
target_link_libraries(python_probe PRIVATE stepscope::stepscope)
