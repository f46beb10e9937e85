# Defines `std::string_view perdure::FUNCTION()`, which the header declares, to give the bytes of a file, or none
# if `file` is empty. It is written when CMake runs, not by the build, so that tools can read it before anything
# is compiled.
function(perdure_embed target function header file)
  set(escaped "")
  if(file)
    file(READ "${file}" hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  endif()
  set(source "${PROJECT_BINARY_DIR}/generated/${function}.cpp")
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
// Made by cmake/embed.cmake.
#include "@header@"

std::string_view perdure::@function@() {
  using namespace std::string_view_literals;
  return "@escaped@"sv;  // NOLINT
}
]])
  target_sources(${target} PRIVATE "${source}")
  set_source_files_properties("${source}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
