function(stepscope_library target public_name)
  stepscope_compile_options(${target})
  add_library(stepscope::${public_name} ALIAS ${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${public_name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH "$ORIGIN"
    INSTALL_RPATH_USE_LINK_PATH ON)
  # Direct calls within a library: between two steps, each table that a call goes through is cold.
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  # A fetched library stays unexported, so that it cannot stand in for the program's own copy.
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
endfunction()

include(${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake)
stepscope_embed_page(page_assets)

# Shared by the library and the program, which so needs no library of ours wherever it is installed.
add_library(stepscope_core_objects OBJECT ${page_assets})
foreach(folder IN ITEMS base loop model accounting tables formats run_folder analysis flight report)
  stepscope_add_unit(stepscope_core_objects ${folder} ${folder}/*.cpp)
endforeach()
stepscope_compile_options(stepscope_core_objects)
target_include_directories(stepscope_core_objects PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                         ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(stepscope_core_objects
  PUBLIC unordered_dense::unordered_dense
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json simdjson::simdjson stepscope_utf8proc stepscope_zlib
          stepscope_zstd Iconv::Iconv Threads::Threads ${CMAKE_DL_LIBS})

set(hooks checkpoint csv_log early_stopping lambda nan_guard progress system_monitor tensorboard timer)
list(TRANSFORM hooks REPLACE ".+" "${PROJECT_SOURCE_DIR}/hooks/\\0_hook.cpp")
add_library(stepscope_hooks OBJECT)
stepscope_add_unit(stepscope_hooks hooks ${hooks})
stepscope_compile_options(stepscope_hooks)
target_include_directories(stepscope_hooks PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                  ${CMAKE_CURRENT_SOURCE_DIR})

add_library(stepscope_core SHARED)
stepscope_library(stepscope_core core)
target_link_libraries(stepscope_core PRIVATE $<BUILD_INTERFACE:stepscope_core_objects>
                                             $<BUILD_INTERFACE:stepscope_hooks>)

add_executable(stepscope_program)
stepscope_add_unit(stepscope_program cli cli/*.cpp)
stepscope_compile_options(stepscope_program COLD)
target_link_libraries(stepscope_program PRIVATE stepscope_core_objects CLI11::CLI11 fmt::fmt)
target_compile_definitions(stepscope_program PRIVATE STEPSCOPE_VERSION="${PROJECT_VERSION}")
set_target_properties(stepscope_program PROPERTIES
  OUTPUT_NAME stepscope
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH_USE_LINK_PATH ON)

# The recorder needs no LibTorch, so tests drive it with made-up times.
add_library(stepscope_recorder OBJECT)
stepscope_add_unit(stepscope_recorder recorder capture/recorder/*.cpp capture/budget/overhead_budget.cpp)
target_link_libraries(stepscope_recorder PUBLIC unordered_dense::unordered_dense)
stepscope_compile_options(stepscope_recorder)
target_include_directories(stepscope_recorder PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                     ${CMAKE_CURRENT_SOURCE_DIR})

if(NOT STEPSCOPE_WITH_TORCH)
  return()
endif()

# These need CUPTI's headers, but no device and no LibTorch, so tests drive them on any machine.
if(TARGET stepscope_cuda_headers)
  add_library(stepscope_cupti_parts OBJECT)
  stepscope_add_unit(stepscope_cupti_parts cupti_parts capture/cupti/activity_buffers.cpp
                     capture/cupti/cupti_api.cpp capture/cupti/cupti_decoder.cpp)
  stepscope_compile_options(stepscope_cupti_parts)
  target_include_directories(stepscope_cupti_parts PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                          ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(stepscope_cupti_parts PUBLIC stepscope_cuda_headers ${CMAKE_DL_LIBS})
  target_compile_definitions(stepscope_cupti_parts PRIVATE
                             STEPSCOPE_CUPTI_FOLDER="${STEPSCOPE_CUPTI_FOLDER}")
endif()

# The sampler takes only a parser of unwind tables from LibTorch, so it compiles quickly.
add_library(stepscope_sampler OBJECT)
stepscope_add_unit(stepscope_sampler sampler capture/stacks/*.cpp capture/samples/*.cpp)
stepscope_compile_options(stepscope_sampler)
target_include_directories(stepscope_sampler PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                    ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(stepscope_sampler PUBLIC unordered_dense::unordered_dense
  PRIVATE cpptrace::cpptrace fmt::fmt-header-only rt ${CMAKE_DL_LIBS})
target_include_directories(stepscope_sampler SYSTEM PRIVATE
                           $<TARGET_PROPERTY:stepscope::libtorch,INTERFACE_INCLUDE_DIRECTORIES>)
# A call that is bound on first use would do so in the signal handler, on a stack that may be small.
target_compile_options(stepscope_sampler PRIVATE -fno-plt)

add_library(stepscope SHARED)
stepscope_add_unit(stepscope session
  capture/budget/overhead_meter.cpp capture/compiler/*.cpp
  capture/flight/*.cpp capture/injected/*.cpp capture/job/*.cpp
  capture/session/*.cpp ${PROJECT_SOURCE_DIR}/hooks/flight_recorder_hook.cpp
  ${PROJECT_SOURCE_DIR}/hooks/profiling_hook.cpp)
stepscope_add_unit(stepscope sources
  capture/budget/cost_estimate.cpp capture/cupti/accelerator.cpp capture/cupti/device_*.cpp
  capture/kineto/*.cpp capture/models/*.cpp capture/operators/*.cpp)
stepscope_library(stepscope stepscope)
target_link_libraries(stepscope PUBLIC stepscope_core stepscope::libtorch
                                PRIVATE stepscope_recorder $<BUILD_INTERFACE:stepscope_sampler> Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(stepscope PRIVATE capture/kineto/kineto_headers)
# RecordFunction's layout depends on NDEBUG, so it must be as in LibTorch whatever our build type.
target_compile_options(stepscope PRIVATE $<IF:$<BOOL:${STEPSCOPE_DEBUG_LIBTORCH}>,-U,-D>NDEBUG)
target_compile_options(stepscope PRIVATE -fno-plt)  # One jump less in each call to LibTorch.
if(TARGET stepscope_cuda_headers)
  stepscope_add_unit(stepscope cupti capture/cupti/cupti_collector.cpp
                     capture/cupti/cupti_clock.cpp capture/cupti/cupti_session.cpp
                     capture/cupti/nvtx.cpp)
  target_link_libraries(stepscope PRIVATE $<BUILD_INTERFACE:stepscope_cupti_parts>)
  if(EXISTS "${STEPSCOPE_TORCH_LIBRARY_DIR}/libc10_cuda.so")
    target_compile_definitions(stepscope PRIVATE STEPSCOPE_CUDA_ALLOCATOR)
  endif()
else()
  target_sources(stepscope PRIVATE capture/cupti/no_toolkit.cpp)
endif()
# LibTorch keeps our callbacks for good, so the library must never be unloaded.
target_link_options(stepscope PRIVATE LINKER:-z,nodelete)
