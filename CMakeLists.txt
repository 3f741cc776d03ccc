cmake_minimum_required(VERSION 3.25)
project(holdfast VERSION 0.1.0 LANGUAGES C CXX)

option(HOLDFAST_TESTS "Build the unit tests" OFF)
option(HOLDFAST_WERROR "Treat warnings as errors" OFF)
option(HOLDFAST_LTO "Optimise a release build as a whole when it is linked" ON)
set(HOLDFAST_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${HOLDFAST_WERROR})

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
add_compile_definitions(HOLDFAST_VERSION="${PROJECT_VERSION}" _GLIBCXX_ASSERTIONS)
if(HOLDFAST_SANITIZE)
  # g++ 12 warns about the standard library's own code once it is instrumented.
  add_compile_options(-fsanitize=${HOLDFAST_SANITIZE} -fno-sanitize-recover=all -O1 -g1
                      -fno-omit-frame-pointer -Wno-maybe-uninitialized)
  add_link_options(-fsanitize=${HOLDFAST_SANITIZE})
  add_compile_definitions(HOLDFAST_SANITIZED)
else()
  add_compile_options(-fstack-protector-strong -fno-plt)
  add_link_options(LINKER:-z,relro,-z,now)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ${HOLDFAST_LTO})
endif()
# g++ 12 reports impossible overlaps inside std::string (GCC bug 105329), and impossible sizes there
# once <string> is precompiled.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-restrict -Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread)
endif()

find_package(Boost 1.81 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(LibArchive REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(PostgreSQL 14 REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(RapidJSON REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 3.35 REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(jose REQUIRED jose)

# Parsing these for each file would take half of the build.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(standard_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(standard_headers PRIVATE fmt::fmt)
target_precompile_headers(standard_headers PRIVATE
  <algorithm> <atomic> <chrono> <condition_variable> <coroutine> <deque> <filesystem> <functional>
  <list> <map> <memory> <mutex> <optional> <set> <span> <string> <thread> <unordered_map> <variant>
  <vector> <fmt/format.h>)

# Each folder is a library that may use only what it names. tests/CMakeLists.txt links each one
# alone, so a dependency that points the wrong way fails to link.
function(holdfast_folder folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
  target_precompile_headers(${name} REUSE_FROM standard_headers)
  set_property(GLOBAL APPEND PROPERTY holdfast_folders ${name})
endfunction()

holdfast_folder(formats fmt::fmt yaml-cpp)
holdfast_folder(rules formats)
holdfast_folder(metrics rules prometheus-cpp::core)
holdfast_folder(proxy/io formats OpenSSL::SSL spdlog::spdlog Threads::Threads)
holdfast_folder(proxy/http io Boost::headers)
# For its loops over every byte of a head, which only -O3 vectorises.
set_source_files_properties(proxy/http/head_parser.cpp PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
holdfast_folder(proxy/evidence io)
holdfast_folder(proxy/identity http rules PkgConfig::jansson)
holdfast_folder(proxy/inputs http rules)
holdfast_folder(proxy/pdp http rules metrics)
holdfast_folder(proxy/store evidence rules SQLite::SQLite3)
holdfast_folder(proxy/snapshot identity)
# These three libraries are loaded on first use, so only their headers are needed here.
target_include_directories(identity SYSTEM PRIVATE ${jose_INCLUDE_DIRS})
target_include_directories(snapshot SYSTEM PRIVATE ${LibArchive_INCLUDE_DIRS})
target_include_directories(store SYSTEM PRIVATE ${PostgreSQL_INCLUDE_DIRS})
holdfast_folder(proxy/gateway evidence identity inputs pdp snapshot store)
holdfast_folder(proxy/recovery gateway)
holdfast_folder(proxy/admin recovery)
include(proxy/admin/embedded.cmake)
holdfast_folder(proxy/config admin)
holdfast_folder(proxy/clients http)
holdfast_folder(proxy/report io rules)
holdfast_folder(proxy/authoring gateway)
holdfast_folder(proxy/cli authoring clients config report CLI11::CLI11)

add_executable(holdfast proxy/main.cpp)
target_link_libraries(holdfast PRIVATE cli)
include(packaging/install.cmake)

if(HOLDFAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
