set(PERDURE_UNITY_BATCH 16 CACHE STRING "How many sources of one folder are compiled together; 1 for none")

# Gives the target every .cpp file under the folder, but for those that match the pattern after EXCEPT.
#
# Most of a file's compile time goes on the libraries' headers and templates, so the files of each subfolder
# are compiled in batches. Names in anonymous namespaces must therefore be unique within a subfolder. Batches
# do not cross subfolders, so that a new file leaves the others' cached results valid.
function(perdure_add_sources target folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" EXCEPT "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" "${folder}/*.cpp")
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCEPT}")
  endif()
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH parent)
    string(MAKE_C_IDENTIFIER "${parent}" group)
    list(LENGTH batched_${group} position)
    list(APPEND batched_${group} "${source}")
    math(EXPR batch "${position} / ${PERDURE_UNITY_BATCH}")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}_${batch}")
  endforeach()
endfunction()
