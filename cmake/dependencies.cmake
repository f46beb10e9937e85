# Everything comes from the distribution. scripts/packages.sh names the packages.

# Defines system::NAME for a library whose own CMake files are missing, or differ between releases.
function(perdure_find_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  add_library(system::${name} UNKNOWN IMPORTED)
  set_target_properties(system::${name} PROPERTIES IMPORTED_LOCATION "${${name}_LIBRARY}"
                                                   INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()

# Two libraries fewer to load, and their names change with every Boost release.
option(Boost_USE_STATIC_LIBS "Link Boost statically" ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json url)
# Distributions' static Boost is not position independent, so a shared library takes the shared one.
foreach(part json url)
  find_library(boost_${part}_SHARED libboost_${part}.so HINTS "${Boost_DIR}/../.." REQUIRED)
  add_library(system::boost_${part} INTERFACE IMPORTED)
  target_link_libraries(system::boost_${part} INTERFACE Boost::headers
    "$<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>,${boost_${part}_SHARED},Boost::${part}>")
endforeach()
find_package(CLI11 CONFIG REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(Threads REQUIRED)
perdure_find_library(cctz cctz/time_zone.h)
perdure_find_library(jemalloc jemalloc/jemalloc.h)
perdure_find_library(pcre2-32 pcre2.h)
perdure_find_library(rocksdb rocksdb/db.h)
perdure_find_library(yaml yaml.h)

# UTF8-CPP is only headers, and the name of its own target differs between releases.
find_path(utf8cpp_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
add_library(system::utf8cpp INTERFACE IMPORTED)
target_include_directories(system::utf8cpp INTERFACE "${utf8cpp_INCLUDE_DIR}")

# From 2023 on, RE2's headers call into Abseil, and pkg-config knows which parts.
find_package(PkgConfig REQUIRED)
pkg_check_modules(RE2 REQUIRED re2)
add_library(system::re2 INTERFACE IMPORTED)
# Not its compiler flags: in some releases they ask for C++11.
target_include_directories(system::re2 INTERFACE ${RE2_INCLUDE_DIRS})
target_link_libraries(system::re2 INTERFACE ${RE2_LINK_LIBRARIES})
