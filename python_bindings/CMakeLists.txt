find_package(pybind11 2.13 CONFIG QUIET)
if(NOT pybind11_FOUND)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m pybind11 --cmakedir
                  OUTPUT_VARIABLE pybind11_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(pybind11 2.13 CONFIG QUIET HINTS "${pybind11_folder}")
endif()
if(NOT pybind11_FOUND)
  message(FATAL_ERROR "stepscope: pybind11 2.13 or newer was not found. Run: pip install pybind11")
endif()

# Without link-time optimisation, which would make every relink as slow as a fresh build.
pybind11_add_module(stepscope_python NO_EXTRAS)
stepscope_add_unit(stepscope_python bindings src/*.cpp)
target_include_directories(stepscope_python PRIVATE ${PROJECT_SOURCE_DIR}/src)
stepscope_compile_options(stepscope_python COLD)
target_link_libraries(stepscope_python PRIVATE stepscope::stepscope)

# The build tree has a package that imports as it is, with links to the Python sources.
set(package ${PROJECT_BINARY_DIR}/python/stepscope)
set_target_properties(stepscope_python PROPERTIES OUTPUT_NAME _C LIBRARY_OUTPUT_DIRECTORY ${package})
configure_file(build_info.py.in ${package}/_build_info.py @ONLY)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/stepscope stepscope/*.py
     stepscope/*.pyi stepscope/py.typed)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/stepscope/${source} ${package}/${source} SYMBOLIC)
endforeach()

if(SKBUILD)
  # A wheel holds no links, so each library is there once, under the name that is loaded. LibTorch
  # is whichever `import torch` has loaded.
  get_target_property(soversion stepscope SOVERSION)
  set_target_properties(stepscope stepscope_core PROPERTIES VERSION ${soversion})
  set_target_properties(stepscope stepscope_python PROPERTIES
    INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH OFF)
  get_target_property(is_installed cpptrace::cpptrace IMPORTED)
  if(is_installed)
    set_property(TARGET stepscope APPEND PROPERTY INSTALL_RPATH $<TARGET_FILE_DIR:cpptrace::cpptrace>)
  endif()
  install(TARGETS stepscope stepscope_core stepscope_python
          LIBRARY DESTINATION stepscope NAMELINK_SKIP)
  install(TARGETS stepscope_program RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(FILES ${package}/_build_info.py DESTINATION stepscope)
endif()
