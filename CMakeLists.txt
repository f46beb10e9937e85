cmake_minimum_required(VERSION 3.25)

# Before project(), which would choose no build type, and -O3 for Release.
set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug or RelWithDebInfo")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Compiler flags for Release")
project(Perdure VERSION 0.1.0 LANGUAGES CXX)

option(PERDURE_TESTS "Build perdure_tests" OFF)
option(PERDURE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(GNUInstallDirs)
include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/sources.cmake)
include(cmake/embed.cmake)

add_library(perdure_engine STATIC)
perdure_add_sources(perdure_engine engine)
target_include_directories(perdure_engine PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(perdure_engine PUBLIC system::boost_json fmt::fmt OpenSSL::Crypto system::cctz system::re2
                                            system::pcre2-32 system::utf8cpp system::yaml)

add_library(perdure_journal STATIC)
perdure_add_sources(perdure_journal journal)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS journal/postgres/schema_1.sql)
perdure_embed(perdure_journal postgres_schema_1 journal/postgres/schema.hpp
              "${PROJECT_SOURCE_DIR}/journal/postgres/schema_1.sql")
target_link_libraries(perdure_journal PUBLIC perdure_engine Threads::Threads PRIVATE PostgreSQL::PostgreSQL system::rocksdb)

add_library(perdure_operators STATIC)
perdure_add_sources(perdure_operators operators)
target_compile_definitions(perdure_operators PUBLIC PERDURE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perdure_operators PUBLIC perdure_engine system::boost_url CURL::libcurl Threads::Threads)

add_library(perdure_scheduler STATIC)
perdure_add_sources(perdure_scheduler scheduler EXCEPT "^scheduler/(cli/main.cpp|library/)")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS docs/openapi.json)
perdure_embed(perdure_scheduler openapi_document scheduler/api/openapi.hpp "${PROJECT_SOURCE_DIR}/docs/openapi.json")
include(cmake/web.cmake)
target_link_libraries(perdure_scheduler PUBLIC perdure_journal perdure_operators CLI11::CLI11 OpenSSL::SSL spdlog::spdlog)

add_executable(perdure scheduler/cli/main.cpp)
target_link_libraries(perdure PRIVATE perdure_scheduler)
# It saves about a tenth of a step's time. The library leaves the choice to its program, and a sanitizer has its own.
if(NOT PERDURE_SANITIZE AND NOT PERDURE_SANITIZE_THREADS)
  target_link_libraries(perdure PRIVATE system::jemalloc)
endif()
include(cmake/library.cmake)
include(cmake/install.cmake)

add_library(slow_syncs MODULE benchmarks/slow_syncs.cpp)
set_target_properties(slow_syncs PROPERTIES CXX_VISIBILITY_PRESET default)

if(PERDURE_TESTS)
  find_package(GTest CONFIG REQUIRED)
  perdure_find_library(rapidcheck rapidcheck.h)
  add_executable(perdure_tests)
  perdure_add_sources(perdure_tests tests EXCEPT "^tests/(simulation|fuzz)/")
  # Optimising test code would take far longer than running it.
  target_compile_options(perdure_tests PRIVATE -O0)
  target_compile_definitions(perdure_tests PRIVATE PERDURE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(perdure_tests PRIVATE perdure_library_objects GTest::gtest_main system::rapidcheck)
  # The library's example, for tests/e2e/stored_format.py. The tests build their own, against an installation.
  add_executable(checkout EXCLUDE_FROM_ALL examples/library/checkout.cpp)
  target_link_libraries(checkout PRIVATE perdure_library_objects)
  enable_testing()
  add_test(NAME perdure_tests COMMAND perdure_tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  include(cmake/simulation.cmake)
endif()
include(cmake/fuzz.cmake)
include(cmake/thread_tests.cmake)
