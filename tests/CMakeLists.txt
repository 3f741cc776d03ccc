find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE cli GTest::gmock_main rapidcheck)
# Optimising the tests' own code would take longer than running it.
target_compile_options(unit_tests PRIVATE -O0)
add_test(NAME unit_tests COMMAND unit_tests)

# Links all of each folder against only what the folder declares.
file(CONFIGURE OUTPUT empty_main.cpp CONTENT "int main() {}\n")
get_property(folders GLOBAL PROPERTY holdfast_folders)
foreach(folder IN LISTS folders)
  add_executable(${folder}_alone ${CMAKE_CURRENT_BINARY_DIR}/empty_main.cpp)
  target_link_libraries(${folder}_alone PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${folder}>")
  set_target_properties(${folder}_alone PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
endforeach()
