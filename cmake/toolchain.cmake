# Flags and tools for every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # The first takes the sources of a unity batch for headers. The others misfire inside std::string and
  # std::variant.
  add_compile_options(-Wno-subobject-linkage -Wno-restrict -Wno-maybe-uninitialized)
else()
  # Clang's -Wconversion includes this, and GCC's does not.
  add_compile_options(-Wno-sign-conversion)
endif()

# Unused code and libraries are dropped, so that every command has less to load.
add_compile_options(-ffunction-sections -fdata-sections -fvisibility-inlines-hidden)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)

# The binary and the shared library are linked from the same objects. With hidden symbols that costs no speed.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# The checkout's path stays out of the objects, so that several checkouts share one compiler cache.
add_compile_options("-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without CCACHE_DEPEND, it would preprocess each file once more before compiling it.
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
                                  "${CCACHE_PROGRAM}")
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold PERDURE_HAS_MOLD)
if(PERDURE_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

option(PERDURE_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
if(PERDURE_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()

if(PERDURE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
