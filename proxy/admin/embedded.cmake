# Writes the definitions that embedded.hpp declares.
set(embedded_source "#include \"proxy/admin/embedded.hpp\"\nusing namespace std::string_view_literals;\n")

function(embed name pattern)
  file(GLOB files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  string(APPEND embedded_source "const std::string_view holdfast::admin::embedded::${name} = R\"embedded(")
  foreach(file IN LISTS files)
    file(READ ${file} text)
    string(APPEND embedded_source "${text}")
  endforeach()
  set(embedded_source "${embedded_source})embedded\"sv;\n" PARENT_SCOPE)
endfunction()

embed(page console/page.html)
embed(style console/*.css)
embed(script console/*.js)
embed(openapi openapi.json)
file(CONFIGURE OUTPUT embedded.cpp CONTENT "@embedded_source@" @ONLY)
target_sources(admin PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp
                            PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
