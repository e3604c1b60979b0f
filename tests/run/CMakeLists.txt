# A program that knows nothing of stepscope. The test of loading LibTorch late opens the library.
add_library(plain_training SHARED)
stepscope_add_unit(plain_training plain plain_training.cpp plain_loops.cpp)
stepscope_compile_options(plain_training COLD)
target_link_libraries(plain_training PRIVATE stepscope::libtorch)

add_executable(plain_trainer plain_trainer.cpp)
stepscope_compile_options(plain_trainer)
target_link_libraries(plain_trainer PRIVATE plain_training)

# Optimised and with debug information, as RelWithDebInfo gives.
add_executable(faulty_trainer faulty_trainer.cpp)
stepscope_compile_options(faulty_trainer)
target_compile_options(faulty_trainer PRIVATE -g)
target_link_libraries(faulty_trainer PRIVATE stepscope::libtorch Threads::Threads)

add_executable(ordinary_programs)
stepscope_add_unit(ordinary_programs programs programs/*.cpp)
stepscope_compile_options(ordinary_programs)
target_compile_options(ordinary_programs PRIVATE -g)
target_link_libraries(ordinary_programs PRIVATE stepscope::libtorch nlohmann_json::nlohmann_json
                                                Threads::Threads)

add_executable(greedy_trainer greedy_trainer.cpp)
stepscope_compile_options(greedy_trainer COLD)
target_compile_options(greedy_trainer PRIVATE -g1)
target_link_libraries(greedy_trainer PRIVATE stepscope::libtorch)
