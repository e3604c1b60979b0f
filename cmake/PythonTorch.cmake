# Finds Python, and points Torch_DIR at its torch: the extension can work with no other.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

block(PROPAGATE python_torch)
  set(find_torch "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])")
  # pip hides the user's packages from an isolated build through variables, which -E ignores.
  foreach(flag IN ITEMS -B -E)
    execute_process(COMMAND "${Python_EXECUTABLE}" ${flag} -c "${find_torch}"
                    OUTPUT_VARIABLE python_torch OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(EXISTS "${python_torch}/share/cmake/Torch")
      break()
    endif()
  endforeach()
endblock()

if(NOT EXISTS "${python_torch}/share/cmake/Torch")
  message(FATAL_ERROR
    "stepscope is compiled against the torch that you will run it with, and ${Python_EXECUTABLE} "
    "has none. In the environment that you train in, run:\n"
    "  pip install torch scikit-build-core pybind11\n"
    "  pip install --no-build-isolation .\n")
endif()
set(Torch_DIR "${python_torch}/share/cmake/Torch" CACHE PATH "The Python package's torch" FORCE)
