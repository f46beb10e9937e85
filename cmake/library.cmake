# libperdure.so, and the package that find_package(perdure) reads. They are the component `library`.

add_library(perdure_library_objects OBJECT)
perdure_add_sources(perdure_library_objects scheduler/library)
target_include_directories(perdure_library_objects PUBLIC include)
target_link_libraries(perdure_library_objects PUBLIC perdure_scheduler)

add_library(perdure_library SHARED)
target_link_libraries(perdure_library PRIVATE perdure_library_objects)
target_include_directories(perdure_library INTERFACE "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_compile_features(perdure_library INTERFACE cxx_std_20)
set(exports "${PROJECT_SOURCE_DIR}/cmake/library.map")
# SOVERSION rises whenever a struct of include/perdure gains a member.
set_target_properties(perdure_library PROPERTIES OUTPUT_NAME perdure EXPORT_NAME perdure SOVERSION 2
                                                 LINK_DEPENDS "${exports}")
target_link_options(perdure_library PRIVATE "LINKER:--version-script=${exports}")
if(NOT PERDURE_SANITIZE AND NOT PERDURE_SANITIZE_THREADS)  # The sanitizers' runtime comes with the program.
  target_link_options(perdure_library PRIVATE LINKER:--no-undefined)
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(perdure-config-version.cmake COMPATIBILITY AnyNewerVersion)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/perdure")
install(TARGETS perdure_library EXPORT perdure LIBRARY COMPONENT library)
install(DIRECTORY include/perdure TYPE INCLUDE COMPONENT library)
install(EXPORT perdure NAMESPACE perdure:: FILE perdure-targets.cmake DESTINATION "${package_folder}"
        COMPONENT library)
install(FILES cmake/perdure-config.cmake "${PROJECT_BINARY_DIR}/perdure-config-version.cmake"
        DESTINATION "${package_folder}" COMPONENT library)
