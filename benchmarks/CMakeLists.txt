add_executable(bench main.cpp memory.cpp overhead.cpp variants.cpp workloads.cpp)
stepscope_compile_options(bench)
target_include_directories(bench PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(bench PRIVATE stepscope::stepscope)
