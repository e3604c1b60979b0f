function(stepscope_test_program name)
  add_executable(${name} ${ARGN})
  stepscope_compile_options(${name} COLD)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
endfunction()

# All that ctest runs, and so all that a build with sanitizers needs.
add_custom_target(ctest_programs)

# Repeating one path on one thread takes a sanitizer minutes, and shows it nothing new.
if(STEPSCOPE_SANITIZE)
  set(chosen_cases "~[simulation]")
  set(seeds 16U)
else()
  set(chosen_cases "")
  set(seeds 150U)
endif()

function(stepscope_add_test name)
  add_dependencies(ctest_programs ${name})
  add_test(NAME ${name} COMMAND ${name} ${ARGN})
  # One test asks for more memory than there is, and needs LibTorch's own error.
  set(environment KINETO_LOG_LEVEL=6 ASAN_OPTIONS=allocator_may_return_null=1
      TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1:allocator_may_return_null=1
      LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/support/known_leaks.txt)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}")
endfunction()

function(stepscope_test name)
  stepscope_test_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE Catch2::Catch2WithMain)
  stepscope_add_test(${name} ${chosen_cases})
endfunction()

# Each public header must compile alone.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     ${PROJECT_SOURCE_DIR}/include/*.h)
add_library(header_check OBJECT)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT headers/${header}.cpp CONTENT "#include <${header}>\n")
  target_sources(header_check PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/headers/${header}.cpp)
endforeach()
stepscope_compile_options(header_check)
target_link_libraries(header_check PRIVATE stepscope::core)

stepscope_test(core_tests)
stepscope_add_unit(core_tests loop loop/*.cpp hooks/*.cpp)
stepscope_add_unit(core_tests accounting model/*.cpp accounting/*.cpp capture/recorder/*.cpp)
stepscope_add_unit(core_tests results tables/*.cpp formats/*.cpp run_folder/*.cpp analysis/*.cpp
                   flight/*.cpp)
target_link_libraries(core_tests PRIVATE stepscope_recorder stepscope_core_objects stepscope_hooks)
target_compile_definitions(core_tests PRIVATE STEPSCOPE_SEEDS=${seeds})

# Compiled in every build, so that it cannot fall behind.
add_library(reader_fuzz_target OBJECT fuzz/reader_fuzzer.cpp)
stepscope_compile_options(reader_fuzz_target)
target_include_directories(reader_fuzz_target PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(reader_fuzz_target PRIVATE stepscope_core_objects)
if(STEPSCOPE_BUILD_FUZZER)
  add_executable(reader_fuzzer)
  target_link_libraries(reader_fuzzer PRIVATE reader_fuzz_target stepscope_core_objects)
  target_link_options(reader_fuzzer PRIVATE -fsanitize=fuzzer)
endif()

if(NOT STEPSCOPE_WITH_TORCH)
  return()
endif()

# So that most tests need not include torch/torch.h.
add_library(test_workloads OBJECT support/workloads.cpp)
stepscope_compile_options(test_workloads COLD)
target_link_libraries(test_workloads PUBLIC stepscope::stepscope)

stepscope_test(torch_tests)
stepscope_add_unit(torch_tests capture capture/operators/*.cpp capture/session/*.cpp)
target_link_libraries(torch_tests PRIVATE test_workloads)
target_include_directories(torch_tests PRIVATE ${PROJECT_SOURCE_DIR}/examples)

stepscope_test(harmless_tests capture/harmless_test.cpp)
target_link_libraries(harmless_tests PRIVATE stepscope::stepscope)
target_include_directories(harmless_tests PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_compile_definitions(harmless_tests PRIVATE
                           STEPSCOPE_HAS_NVTX=$<IF:$<TARGET_EXISTS:stepscope_cuda_headers>,true,false>)

foreach(name IN ITEMS torch_tests harmless_tests)
  target_compile_options(${name} PRIVATE "SHELL:-include support/without_torch_check.h")
endforeach()

# A few seconds of it check the counts. `./dev soak` runs it for long enough to show the memory.
stepscope_test_program(soak soak/soak.cpp)
target_link_libraries(soak PRIVATE test_workloads ${CMAKE_DL_LIBS})
stepscope_add_test(soak 3)

add_subdirectory(capture/kineto)
add_subdirectory(capture/samples)
if(TARGET stepscope_cuda_headers)
  add_subdirectory(capture/cupti)
endif()

# For the tests under system/, which pytest runs.
foreach(name IN ITEMS always_on scenarios)
  stepscope_test_program(${name} system/${name}.cpp)
  target_link_libraries(${name} PRIVATE test_workloads)
endforeach()
foreach(name IN ITEMS allocations interrupted)
  stepscope_test_program(${name} system/${name}.cpp support/allocation_watch.cpp)
  target_link_libraries(${name} PRIVATE test_workloads)
endforeach()
