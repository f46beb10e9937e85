# What `cmake --install` and the Debian package hold.

install(TARGETS perdure)
install(FILES README.md DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/perdure")
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/perdure")
# Not under doc, which minimal systems leave out.
install(DIRECTORY examples DESTINATION "${CMAKE_INSTALL_DATADIR}/perdure" USE_SOURCE_PERMISSIONS
        PATTERN ".perdure" EXCLUDE)
install(FILES packaging/sysusers.conf DESTINATION lib/sysusers.d RENAME perdure.conf)

install(CODE "
  set(PERDURE_BUILT [[$<TARGET_FILE:perdure>]])
  set(PERDURE_BINDIR [[${CMAKE_INSTALL_BINDIR}]])
  set(PERDURE_DATADIR [[${CMAKE_INSTALL_DATADIR}]])
  set(PERDURE_UNIT [[${PROJECT_SOURCE_DIR}/packaging/perdure.service.in]])")
install(SCRIPT cmake/install_generated.cmake)
