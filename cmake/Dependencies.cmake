# An installed copy is used if there is one; otherwise a pinned release is fetched and linked
# statically. To build offline, set FETCHCONTENT_SOURCE_DIR_<NAME> to an unpacked copy.
include(FetchContent)

function(stepscope_fetch name url)
  message(STATUS "stepscope: ${name} is not installed, so it is fetched. Without a network, "
                 "install it first; docs/install.md lists the packages.")
  FetchContent_Declare(${name} URL ${url} DOWNLOAD_EXTRACT_TIMESTAMP OFF SYSTEM)
  set(BUILD_SHARED_LIBS OFF)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  FetchContent_MakeAvailable(${name})
endfunction()

find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)

find_package(nlohmann_json 3.11 QUIET)
if(NOT nlohmann_json_FOUND)
  stepscope_fetch(nlohmann_json
                  https://github.com/nlohmann/json/releases/download/v3.12.0/json.tar.xz)
endif()

find_package(simdjson QUIET)
if(NOT simdjson_FOUND)
  block()
    set(SIMDJSON_INSTALL OFF)
    stepscope_fetch(simdjson https://github.com/simdjson/simdjson/archive/refs/tags/v3.13.0.tar.gz)
  endblock()
endif()

find_package(CLI11 2.1 QUIET)
if(NOT CLI11_FOUND)
  stepscope_fetch(CLI11 https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.5.0.tar.gz)
endif()

add_library(stepscope_zlib INTERFACE)
find_package(zlib-ng CONFIG QUIET)
if(NOT zlib-ng_FOUND)
  find_package(ZLIB QUIET)
endif()
if(zlib-ng_FOUND)
  target_link_libraries(stepscope_zlib INTERFACE zlib-ng::zlib)
  target_compile_definitions(stepscope_zlib INTERFACE STEPSCOPE_ZLIB_NG)
elseif(ZLIB_FOUND)
  target_link_libraries(stepscope_zlib INTERFACE ZLIB::ZLIB)
else()
  block()
    set(BUILD_TESTING OFF)
    set(ZLIB_ENABLE_TESTS OFF)
    set(SKIP_INSTALL_ALL ON)
    stepscope_fetch(zlib_ng https://github.com/zlib-ng/zlib-ng/archive/refs/tags/2.2.2.tar.gz)
  endblock()
  target_link_libraries(stepscope_zlib INTERFACE zlib)
  # Unexported, so that it cannot stand in for another zlib-ng in the user's program.
  target_link_options(stepscope_zlib INTERFACE LINKER:--exclude-libs,libz-ng.a)
  target_compile_definitions(stepscope_zlib INTERFACE STEPSCOPE_ZLIB_NG)
endif()

if(STEPSCOPE_BUILD_TESTS)
  find_package(Catch2 3 QUIET)
  if(NOT Catch2_FOUND)
    stepscope_fetch(Catch2 https://github.com/catchorg/Catch2/archive/refs/tags/v3.7.1.tar.gz)
  endif()
endif()
