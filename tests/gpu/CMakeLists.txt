# The trainers that the tests in this folder run. They need no test framework, so that
# `./dev test-gpu` can build them without the other tests.
add_library(gpu_training OBJECT training.cpp)
stepscope_compile_options(gpu_training COLD)
target_link_libraries(gpu_training PUBLIC stepscope::libtorch)

foreach(name IN ITEMS hooked_trainer unmodified_trainer)
  add_executable(${name} ${name}.cpp)
  stepscope_compile_options(${name} COLD)
  target_link_libraries(${name} PRIVATE gpu_training)
endforeach()
target_link_libraries(hooked_trainer PRIVATE stepscope::stepscope)
# A linker with a sysroot, such as conda's, does not follow our libraries' paths to those they need.
target_link_options(hooked_trainer PRIVATE LINKER:--allow-shlib-undefined)
