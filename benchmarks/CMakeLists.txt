add_library(bench_workloads OBJECT workloads.cpp)
stepscope_compile_options(bench_workloads)
target_include_directories(bench_workloads PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(bench_workloads PUBLIC stepscope::stepscope)

add_executable(bench budget.cpp main.cpp memory.cpp overhead.cpp variants.cpp)
stepscope_compile_options(bench)
target_link_libraries(bench PRIVATE bench_workloads)

add_executable(bench_steady_loop steady_loop.cpp)
stepscope_compile_options(bench_steady_loop)
target_link_libraries(bench_steady_loop PRIVATE bench_workloads)

add_executable(bench_stacks stacks.cpp ${PROJECT_SOURCE_DIR}/src/capture/operators/aten_names.cpp)
stepscope_compile_options(bench_stacks)
target_link_libraries(bench_stacks PRIVATE bench_workloads stepscope_sampler)

add_executable(bench_gate gate.cpp)
stepscope_compile_options(bench_gate)
target_include_directories(bench_gate PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(bench_gate PRIVATE stepscope_core_objects)

add_executable(bench_hooks hooks.cpp)
stepscope_compile_options(bench_hooks)
target_include_directories(bench_hooks PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(bench_hooks PRIVATE stepscope::core nlohmann_json::nlohmann_json)
