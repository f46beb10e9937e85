# Run by `cmake --install`, since only then is the prefix known: writes the systemd unit and the completions.

cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX NORMALIZE OUTPUT_VARIABLE prefix)
cmake_path(ABSOLUTE_PATH PERDURE_BINDIR BASE_DIRECTORY "${prefix}")
cmake_path(ABSOLUTE_PATH PERDURE_DATADIR BASE_DIRECTORY "${prefix}")

function(perdure_install_text path text)
  message(STATUS "Installing: $ENV{DESTDIR}${path}")
  file(WRITE "$ENV{DESTDIR}${path}" "${text}")
  file(CHMOD "$ENV{DESTDIR}${path}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} "${path}" PARENT_SCOPE)
endfunction()

file(READ "${PERDURE_UNIT}" unit)
string(CONFIGURE "${unit}" unit @ONLY)
perdure_install_text("${prefix}/lib/systemd/system/perdure.service" "${unit}")

set(bash_file bash-completion/completions/perdure)
set(fish_file fish/vendor_completions.d/perdure.fish)
set(zsh_file zsh/site-functions/_perdure)
if(prefix MATCHES "^/usr/?$" AND EXISTS /etc/debian_version)
  set(zsh_file zsh/vendor-completions/_perdure)
endif()
foreach(shell bash fish zsh)
  execute_process(COMMAND "${PERDURE_BUILT}" completion ${shell} OUTPUT_VARIABLE script
                  COMMAND_ERROR_IS_FATAL ANY)
  perdure_install_text("${PERDURE_DATADIR}/${${shell}_file}" "${script}")
endforeach()
