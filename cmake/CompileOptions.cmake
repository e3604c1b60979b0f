set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(STEPSCOPE_SANITIZE)
  add_compile_options(-fsanitize=${STEPSCOPE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${STEPSCOPE_SANITIZE})
endif()

if(STEPSCOPE_BUILD_FUZZER)
  if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang" OR NOT STEPSCOPE_BUILD_TESTS)
    message(FATAL_ERROR "stepscope: STEPSCOPE_BUILD_FUZZER needs Clang and STEPSCOPE_BUILD_TESTS.")
  endif()
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# For our own targets, and not for fetched dependencies.
# In a release build, -O3 takes longer than -O2 and gains us nothing, and code that is COLD gains
# nothing from -O2 either.
function(stepscope_compile_options target)
  if(COLD IN_LIST ARGN)
    # At -O1, GCC cannot see that an std::optional is read only when it is set.
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>
                                             $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  else()
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O2>)
  endif()
  # So that a function can be inlined although its class is exported.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wnon-virtual-dtor
                                           $<$<BOOL:${STEPSCOPE_WERROR}>:-Werror>)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden
                                             VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Adds the files that match the patterns, at any depth, and compiles them as one translation unit.
# Most of a small file's compile time goes to its headers, which a unit reads only once. So the
# files of one unit cannot use the same name for two private things.
function(stepscope_add_unit target unit)
  set(files "")
  foreach(pattern IN LISTS ARGN)
    set(matches ${pattern})
    if(pattern MATCHES "[*]")
      file(GLOB_RECURSE matches CONFIGURE_DEPENDS ${pattern})
    endif()
    list(APPEND files ${matches})
  endforeach()
  target_sources(${target} PRIVATE ${files})
  # GCC takes a unit's files for headers, in which a private type as a member would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${unit})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                                             UNITY_BUILD_RELOCATABLE ON)
endfunction()
