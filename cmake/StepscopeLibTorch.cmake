# Finds LibTorch, refuses one that cannot work, and defines stepscope::libtorch. The build and the
# installed package both use it.
#
# It reads LibTorch's CMake files instead of running them: for PyPI's wheels they demand a CUDA
# Toolkit, which a CPU-only machine lacks. A project that ran find_package(Torch) gets that target.

# stepscope_find_libtorch([MATCHING <version>] [HINT <TorchConfig.cmake's folder>])
function(stepscope_find_libtorch)
  cmake_parse_arguments(arg "" "MATCHING;HINT" "" ${ARGN})
  if(TARGET stepscope::libtorch)
    return()
  endif()

  _stepscope_locate_torch("${arg_HINT}")
  get_filename_component(root "${Torch_DIR}" REALPATH)
  get_filename_component(root "${root}/../../.." ABSOLUTE)
  _stepscope_check_torch_version("${root}" "${arg_MATCHING}")

  add_library(stepscope::libtorch INTERFACE IMPORTED)
  set(headers "${root}/include" "${root}/include/torch/csrc/api/include")
  if(TARGET torch)
    target_link_libraries(stepscope::libtorch INTERFACE torch)
  else()
    target_include_directories(stepscope::libtorch INTERFACE ${headers})
    _stepscope_link_torch("${root}")
  endif()
  _stepscope_check_torch_abi("${root}")

  set(STEPSCOPE_TORCH_VERSION "${STEPSCOPE_TORCH_VERSION}" PARENT_SCOPE)
  set(STEPSCOPE_TORCH_LIBRARY_DIR "${root}/lib" PARENT_SCOPE)
  message(STATUS "stepscope: using LibTorch ${STEPSCOPE_TORCH_VERSION} in ${root}")
endfunction()

function(_stepscope_locate_torch hint)
  set(suffixes share/cmake/Torch Torch)
  find_path(Torch_DIR TorchConfig.cmake HINTS ${Torch_ROOT} ENV Torch_DIR ENV Torch_ROOT
            PATH_SUFFIXES ${suffixes} NO_DEFAULT_PATH)
  cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST environment_prefixes)
  find_path(Torch_DIR TorchConfig.cmake PATHS ${CMAKE_PREFIX_PATH} ${environment_prefixes} ${hint}
            PATH_SUFFIXES ${suffixes} NO_DEFAULT_PATH)
  if(NOT Torch_DIR)
    find_program(STEPSCOPE_PYTHON NAMES python3 python)
    execute_process(
      COMMAND "${STEPSCOPE_PYTHON}" -c
              "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
      OUTPUT_VARIABLE python_torch OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_path(Torch_DIR TorchConfig.cmake
              PATHS ${python_torch} ENV CONDA_PREFIX ${CMAKE_SYSTEM_PREFIX_PATH}
              PATH_SUFFIXES ${suffixes} NO_DEFAULT_PATH)
  endif()
  if(NOT EXISTS "${Torch_DIR}/TorchConfigVersion.cmake")
    message(FATAL_ERROR
      "stepscope: LibTorch was not found. Pass -DCMAKE_PREFIX_PATH=/path/to/libtorch, or install "
      "torch into the active Python. The part that needs no LibTorch builds with "
      "-DSTEPSCOPE_WITH_TORCH=OFF, and is found with find_package(stepscope COMPONENTS core).")
  endif()
endfunction()

function(_stepscope_check_torch_version root matching)
  file(STRINGS "${Torch_DIR}/TorchConfigVersion.cmake" line REGEX "set\\(PACKAGE_VERSION \""
       LIMIT_COUNT 1)
  string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" version "${line}")
  string(REGEX MATCH "^[0-9]+\\.[0-9]+" found_minor "${version}")
  string(REGEX MATCH "^[0-9]+\\.[0-9]+" built_minor "${matching}")
  if(NOT version OR version VERSION_LESS 2.11)
    unset(Torch_DIR CACHE)
    message(FATAL_ERROR
      "stepscope: LibTorch ${version} in ${root} is too old. Install 2.11 or newer, and point "
      "-DCMAKE_PREFIX_PATH at it.")
  elseif(matching AND NOT found_minor STREQUAL built_minor)
    unset(Torch_DIR CACHE)
    message(FATAL_ERROR
      "stepscope was built against LibTorch ${matching}, but this project uses ${version} in "
      "${root}, and LibTorch's ABI changes between releases. Rebuild stepscope against "
      "${version}, or point -DCMAKE_PREFIX_PATH at LibTorch ${built_minor}.")
  endif()
  set(STEPSCOPE_TORCH_VERSION "${version}" PARENT_SCOPE)
endfunction()

function(_stepscope_link_torch root)
  # Nothing calls libtorch.so, but loading it registers the GPU's operators. libstdc++ goes first,
  # because PyPI's 2.11 exports a copy of std::filesystem::remove_all that crashes.
  target_link_libraries(stepscope::libtorch INTERFACE
    "-Wl,--push-state,--no-as-needed,-lstdc++,${root}/lib/libtorch.so,--pop-state")
  foreach(name torch_cpu c10 torch_cuda c10_cuda)
    if(EXISTS "${root}/lib/lib${name}.so")
      target_link_libraries(stepscope::libtorch INTERFACE "${root}/lib/lib${name}.so")
    endif()
  endforeach()

  set(targets_file "${root}/share/cmake/Caffe2/Caffe2Targets.cmake")
  if(EXISTS "${targets_file}")
    file(READ "${targets_file}" targets)
    if(targets MATCHES "torch_cpu PROPERTIES[ \n]+INTERFACE_COMPILE_DEFINITIONS \"([^\"]*)\"")
      target_compile_definitions(stepscope::libtorch INTERFACE ${CMAKE_MATCH_1})
    endif()
  endif()
endfunction()

# c10::demangle returns a std::string, so it links only if both sides agree on what that is.
function(_stepscope_check_torch_abi root)
  get_directory_property(definitions COMPILE_DEFINITIONS)
  get_directory_property(options COMPILE_OPTIONS)
  list(TRANSFORM definitions PREPEND -D)
  list(APPEND definitions ${options})
  list(FILTER definitions INCLUDE REGEX "^-D_GLIBCXX_USE_CXX11_ABI=")
  set(CMAKE_TRY_COMPILE_TARGET_TYPE EXECUTABLE)
  # A wheel has no program, and runs with the libstdc++ that torch has loaded, which may be newer.
  set(link_options "")
  if(SKBUILD)
    set(link_options -Wl,--allow-shlib-undefined)
  endif()
  try_compile(links
    SOURCE_FROM_CONTENT abi.cpp [[
      #include <string>
      namespace c10 { std::string demangle(const char*); }
      int main() { return c10::demangle("i").empty(); }
    ]]
    COMPILE_DEFINITIONS ${definitions}
    LINK_LIBRARIES "${root}/lib/libc10.so" ${link_options}
    OUTPUT_VARIABLE output NO_CACHE)
  if(NOT links)
    string(REGEX MATCH "[^\n]*(undefined|cannot find|No such file|missing)[^\n]*" cause "${output}")
    message(FATAL_ERROR
      "stepscope: LibTorch in ${root} has another C++ ABI than this compiler and its flags "
      "(${CMAKE_CXX_COMPILER} ${CMAKE_CXX_FLAGS} ${definitions}). Use LibTorch's cxx11-ABI build "
      "with libstdc++, and remove -D_GLIBCXX_USE_CXX11_ABI=0 and -stdlib=libc++. With conda's "
      "LibTorch, use conda's compiler.\nThe linker said: ${cause}")
  endif()
endfunction()
