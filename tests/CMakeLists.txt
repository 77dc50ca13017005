# Each folder tests one layer or one program.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Tests use a token of their own, never the user's file.
set(MUSTER_TEST_ENVIRONMENT MUSTER_TOKEN=muster-test-token MUSTER_BIN=${PROJECT_BINARY_DIR}/bin)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# muster_test(NAME SOURCES file... [LIBRARIES target...] [LABELS label...]): one cmocka program.
function(muster_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES;LABELS" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 LABELS "${arg_LABELS}"
                                          ENVIRONMENT "${MUSTER_TEST_ENVIRONMENT}")
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
