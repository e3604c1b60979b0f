# The made-up device reports to the real Kineto, as a vendor's backend does. conda-forge has
# Kineto's headers only in the Python package.
file(GLOB kineto_headers "${STEPSCOPE_TORCH_LIBRARY_DIR}/../include/kineto"
     "${STEPSCOPE_TORCH_LIBRARY_DIR}/python3*/site-packages/torch/include/kineto")
if(NOT kineto_headers)
  message(STATUS "stepscope: this LibTorch lacks Kineto's headers, so kineto_tests is left out")
  return()
endif()
list(GET kineto_headers 0 kineto_headers)

stepscope_test(kineto_tests)
stepscope_add_unit(kineto_tests device made_up_device.cpp made_up_tracer.cpp)
stepscope_add_unit(kineto_tests route *_test.cpp)
target_link_libraries(kineto_tests PRIVATE stepscope::stepscope fmt::fmt-header-only)
target_include_directories(kineto_tests SYSTEM PRIVATE ${kineto_headers})
target_include_directories(kineto_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(kineto_tests PRIVATE USE_KINETO)
target_compile_options(kineto_tests PRIVATE $<IF:$<BOOL:${STEPSCOPE_DEBUG_LIBTORCH}>,-U,-D>NDEBUG
                                            "SHELL:-include support/without_torch_check.h")
