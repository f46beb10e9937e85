# Bundles the web page and embeds it. Like all embedding this happens when CMake runs, which a change to any of
# the page's sources makes it do again.
option(PERDURE_WEB "Build the web page, which needs Node.js and the packages of package.json" ON)

if(PERDURE_WEB)
  find_program(NODE_PROGRAM NAMES node nodejs)
  if(NOT NODE_PROGRAM OR NOT EXISTS "${PROJECT_SOURCE_DIR}/node_modules/esbuild")
    message(FATAL_ERROR "The web page needs Node.js 18 or later, and `npm ci --ignore-scripts` in "
                        "${PROJECT_SOURCE_DIR}. `./dev build` sees to both; -DPERDURE_WEB=OFF builds without the page.")
  endif()
  set(web "${PROJECT_SOURCE_DIR}/scheduler/web")
  file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS "${web}/src/*")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_sources} "${web}/bundle.mjs"
                                         "${web}/tsconfig.json" package-lock.json)
  execute_process(COMMAND "${NODE_PROGRAM}" "${web}/bundle.mjs" "${PROJECT_BINARY_DIR}/generated"
                  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" COMMAND_ERROR_IS_FATAL ANY)
  set(page_html "${web}/src/index.html")
  set(page_icon "${web}/src/icon.svg")
  set(page_script "${PROJECT_BINARY_DIR}/generated/page.js")
  set(page_styles "${PROJECT_BINARY_DIR}/generated/page.css")
endif()
foreach(file page_html page_icon page_script page_styles)
  perdure_embed(perdure_scheduler ${file} scheduler/web/page_files.hpp "${${file}}")
endforeach()
