# The fuzz targets of tests/fuzz/. perdure_tests runs them on seeded inputs, and perdure_fuzz under libFuzzer.

option(PERDURE_FUZZ "Build perdure_fuzz; needs Clang and PERDURE_SANITIZE" OFF)

if(PERDURE_TESTS)
  perdure_add_sources(perdure_tests tests/fuzz EXCEPT /libfuzzer/)
endif()

if(PERDURE_FUZZ)
  # The parsers alone, which compile in a fraction of the time that the whole product takes.
  add_library(perdure_parsers STATIC)
  foreach(pattern
      engine/base/* engine/calls/* engine/dag/* engine/expression/* engine/schedule/* engine/schema/*
      engine/content/* engine/records/* engine/replay/* engine/state/*
      journal/audit journal/envelope journal/export journal/record_* journal/rocksdb/layout
      journal/rocksdb/log_frames journal/rocksdb/manifest
      operators/environment operators/http/message operators/http/sse operators/mcp/* operators/models/*
      operators/process/call_log operators/secrets/* operators/side_*
      scheduler/host/env_file scheduler/http/target scheduler/runtime/dag_file scheduler/runtime/key_holders)
    file(GLOB sources CONFIGURE_DEPENDS "${pattern}.cpp")
    list(FILTER sources EXCLUDE REGEX "/mcp/(client|http_|stdio_)|/models/model_")  # They need the network.
    target_sources(perdure_parsers PRIVATE ${sources})
  endforeach()
  set_target_properties(perdure_parsers PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_include_directories(perdure_parsers PUBLIC "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(perdure_parsers PUBLIC PERDURE_VERSION="${PROJECT_VERSION}")
  target_compile_options(perdure_parsers PRIVATE -O1 -fsanitize=fuzzer-no-link)
  target_link_libraries(perdure_parsers PUBLIC $<TARGET_PROPERTY:perdure_engine,INTERFACE_LINK_LIBRARIES>
                                               system::boost_url CURL::libcurl)

  # Its own code is not instrumented, so that coverage counts the product's alone.
  add_executable(perdure_fuzz)
  perdure_add_sources(perdure_fuzz tests/fuzz EXCEPT "_test.cpp$")
  target_compile_definitions(perdure_fuzz PRIVATE PERDURE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(perdure_fuzz PRIVATE -O1)
  target_link_options(perdure_fuzz PRIVATE -fsanitize=fuzzer)
  target_link_libraries(perdure_fuzz PRIVATE perdure_parsers)
endif()
