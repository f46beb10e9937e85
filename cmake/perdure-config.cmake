# Defines perdure::perdure. The library brings its own dependencies, so none is looked for.
include("${CMAKE_CURRENT_LIST_DIR}/perdure-targets.cmake")
