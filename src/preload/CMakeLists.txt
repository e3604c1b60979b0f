# The shim that `stepscope run` injects.
set(src ${PROJECT_SOURCE_DIR}/src)

if(NOT STEPSCOPE_WITH_TORCH)
  return()
endif()

# Every process under the command loads the shim, so it links libc alone, in sanitizer builds too.
add_library(stepscope_preload MODULE interposed.cpp loaded_objects.cpp profiler_library.cpp
                                     reaping.cpp)
stepscope_compile_options(stepscope_preload)
target_include_directories(stepscope_preload PRIVATE ${PROJECT_SOURCE_DIR}/include ${src})
target_compile_options(stepscope_preload PRIVATE -fno-exceptions -fasynchronous-unwind-tables
                                                 -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
target_link_options(stepscope_preload PRIVATE -fno-sanitize=all LINKER:--as-needed LINKER:-z,defs)
target_link_libraries(stepscope_preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(stepscope_preload stepscope)

string(REGEX MATCH "^([0-9]+)\\.([0-9]+)" release "${STEPSCOPE_TORCH_VERSION}")
set(other_torch_libraries \"libtorch.so\")
if(EXISTS "${STEPSCOPE_TORCH_LIBRARY_DIR}/libtorch_cuda.so")
  string(APPEND other_torch_libraries ,\"libtorch_cuda.so\")
endif()
target_compile_definitions(stepscope_preload PRIVATE
  STEPSCOPE_LIBRARY="$<TARGET_SONAME_FILE_NAME:stepscope>"
  STEPSCOPE_OTHER_TORCH_LIBRARIES=${other_torch_libraries}
  STEPSCOPE_TORCH_MAJOR=${CMAKE_MATCH_1}
  STEPSCOPE_TORCH_MINOR=${CMAKE_MATCH_2})

# The shim and its Python files share a folder, which is always just below libstepscope.so.
set(folder stepscope-run)
set(python_files sitecustomize.py _stepscope_run.py _stepscope_signs.py _stepscope_watch.py
                 _stepscope_batches.py
                 _stepscope_layers/__init__.py _stepscope_layers/_layer_tracker.py
                 _stepscope_layers/_models.py _stepscope_layers/_parents.py
                 _stepscope_layers/_tensors.py
                 _stepscope_compiler/__init__.py _stepscope_compiler/_compiled_calls.py
                 _stepscope_compiler/_compiler_watch.py _stepscope_compiler/_generated_lines.py
                 _stepscope_compiler/_guards.py _stepscope_compiler/_traced_frames.py)
set(built ${PROJECT_BINARY_DIR}/src/${folder})
set_target_properties(stepscope_preload PROPERTIES LINKER_LANGUAGE C
                                                   LIBRARY_OUTPUT_DIRECTORY ${built})
foreach(file IN LISTS python_files)
  configure_file(python/${file} ${built}/${file} COPYONLY)
endforeach()

# Where the command looks for that folder, from its own.
if(SKBUILD)
  set(installed stepscope/${folder})
  set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
  # The first is for pip's --target.
  set(places .. ../lib/${python}/site-packages ../lib64/${python}/site-packages
             ../lib/${python}/dist-packages)
  list(TRANSFORM places APPEND /${installed})
else()
  set(installed ${CMAKE_INSTALL_LIBDIR}/${folder})
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set(places ${to_libraries}/${folder} ../src/${folder})
endif()
list(JOIN places : places)
target_compile_definitions(stepscope_program PRIVATE STEPSCOPE_SHIM_PLACES="${places}")

install(TARGETS stepscope_preload LIBRARY DESTINATION ${installed})
foreach(file IN LISTS python_files)
  get_filename_component(subfolder ${file} DIRECTORY)
  install(FILES python/${file} DESTINATION ${installed}/${subfolder})
endforeach()
