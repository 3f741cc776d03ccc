# Writes the definitions that embedded.hpp declares.
function(read_as_literal file result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  set(${result} "R\"embedded(${text})embedded\"sv" PARENT_SCOPE)
endfunction()

set(embedded_source "#include \"proxy/admin/embedded.hpp\"
using namespace std::string_view_literals;
namespace holdfast::admin::embedded {
constexpr File files[] = {\n")
file(GLOB console_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/console/*)
foreach(file IN LISTS console_files)
  cmake_path(GET file FILENAME name)
  read_as_literal(${file} literal)
  string(APPEND embedded_source "{\"${name}\", ${literal}},\n")
endforeach()
read_as_literal(${CMAKE_CURRENT_LIST_DIR}/openapi.json literal)
string(APPEND embedded_source "};
const std::span<const File> console = files;
const std::string_view openapi = ${literal};
}\n")
file(CONFIGURE OUTPUT embedded.cpp CONTENT "@embedded_source@" @ONLY)
target_sources(admin PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp
                            PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
