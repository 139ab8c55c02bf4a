# The commit that `--version` prints. It is looked up at every build, and has a file to itself, so that a new commit
# costs one line of compilation and a link.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  set(source ${PROJECT_BINARY_DIR}/generated/commit.cpp)
  add_custom_target(gm_find_commit BYPRODUCTS ${source} VERBATIM
                    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DSOURCE=${source} -P ${CMAKE_CURRENT_LIST_FILE})
  add_library(gm_commit STATIC ${source})
  add_dependencies(gm_commit gm_find_commit)
  target_link_libraries(gm_cli INTERFACE gm_commit)
  return()
endif()

set(commit unknown)
# A copy with no .git of its own may lie inside some other repository.
if(EXISTS ${ROOT}/.git)
  set(git git --no-optional-locks -C ${ROOT})
  execute_process(COMMAND ${git} rev-parse --short=12 HEAD RESULT_VARIABLE failed OUTPUT_VARIABLE head
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT failed)
    execute_process(COMMAND ${git} status --porcelain --untracked-files=no OUTPUT_VARIABLE edited)
    # New files here are built too.
    execute_process(COMMAND ${git} ls-files --others --exclude-standard src suites OUTPUT_VARIABLE added)
    set(commit ${head})
    if(NOT "${edited}${added}" STREQUAL "")
      string(APPEND commit -dirty)
    endif()
  endif()
elseif("$ENV{GRADMARK_COMMIT}" MATCHES "^[0-9a-f]+(-dirty)?$")
  set(commit $ENV{GRADMARK_COMMIT})
elseif(NOT "$ENV{GRADMARK_COMMIT}" STREQUAL "")
  message(FATAL_ERROR "GRADMARK_COMMIT is '$ENV{GRADMARK_COMMIT}'; give what `git rev-parse HEAD` prints, or unset it")
endif()
file(CONFIGURE OUTPUT ${SOURCE} @ONLY CONTENT
     "#include <string_view>\nnamespace gradmark {\nstd::string_view built_commit() { return \"@commit@\"; }\n}\n")
