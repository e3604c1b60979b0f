add_executable(bench main.cpp memory.cpp overhead.cpp variants.cpp workloads.cpp)
stepscope_compile_options(bench)
target_include_directories(bench PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(bench PRIVATE stepscope::stepscope)

add_executable(bench_gate gate.cpp)
stepscope_compile_options(bench_gate)
target_include_directories(bench_gate PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(bench_gate PRIVATE stepscope_core_objects)
