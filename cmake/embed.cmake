# Puts text files into a library. Its user declares `gradmark::embedded_GROUP()`, which finds them by name.
function(gradmark_embed user group)
  set(entries "")
  foreach(path ${ARGN})
    file(READ ${path} text)
    cmake_path(GET path FILENAME name)
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/generated/${group}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT
       "#include <map>\n#include <string_view>\nnamespace gradmark {
std::map<std::string_view, std::string_view> embedded_@group@() { return {\n@entries@}; }\n}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  add_library(gm_embedded_${group} STATIC ${source})
  target_link_libraries(${user} PRIVATE gm_embedded_${group})
endfunction()
