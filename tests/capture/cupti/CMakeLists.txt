stepscope_test(cupti_replay_tests replay_test.cpp)
target_link_libraries(cupti_replay_tests PRIVATE stepscope_cupti_parts stepscope_recorder
                                                 stepscope_core_objects)
target_compile_definitions(cupti_replay_tests PRIVATE
                           STEPSCOPE_PUBLISHED_TRACES="${PROJECT_SOURCE_DIR}/../shared/traces")

function(stepscope_stand_in target type source)
  add_library(${target} ${type} ${source})
  stepscope_compile_options(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PUBLIC stepscope_cuda_headers)
endfunction()

stepscope_stand_in(nvtx_listener MODULE nvtx_listener.cpp)

# A CUDA build of LibTorch needs the real libraries of these names.
if(EXISTS "${STEPSCOPE_TORCH_LIBRARY_DIR}/libtorch_cuda.so")
  return()
endif()
get_target_property(cuda_major stepscope_cuda_headers CUDA_MAJOR)
stepscope_stand_in(cupti_stand_in SHARED cupti_stand_in.cpp)
stepscope_stand_in(driver_stand_in SHARED driver_stand_in.cpp)
# Callers without CUDA's headers take its enum for an int, as the real driver's C allows.
target_compile_options(driver_stand_in PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
# In a folder of their own, where no other program's search path leads.
set_target_properties(cupti_stand_in PROPERTIES OUTPUT_NAME cupti SOVERSION ${cuda_major}
                      LIBRARY_OUTPUT_DIRECTORY stand_ins)
set_target_properties(driver_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY stand_ins)

stepscope_test(collector_tests)
stepscope_add_unit(collector_tests collector collector_test.cpp self_check_test.cpp
                   whole_process_test.cpp)
target_include_directories(collector_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
get_test_property(collector_tests ENVIRONMENT environment)
foreach(tag IN ITEMS earlier_client later_client later_subscriber silent_client graphs old_cupti defaults)
  add_test(NAME collector_${tag} COMMAND collector_tests "[${tag}]")
  set_tests_properties(collector_${tag} PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}")
endforeach()
target_link_libraries(collector_tests PRIVATE test_workloads cupti_stand_in driver_stand_in)
# An old-style path, so that a real driver on LD_LIBRARY_PATH does not come first.
target_link_options(collector_tests PRIVATE LINKER:--disable-new-dtags)
