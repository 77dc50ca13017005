# Each folder tests one layer or one program.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Tests use a token and a runtime directory of their own, never the user's.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests/runtime)
set(MUSTER_TEST_ENVIRONMENT MUSTER_TOKEN=muster-test-token MUSTER_BIN=${PROJECT_BINARY_DIR}/bin
                            XDG_RUNTIME_DIR=${PROJECT_BINARY_DIR}/tests/runtime)
# GCC 12's LeakSanitizer misreads a loaded module's thread-local block if it happens to begin 16 bytes
# into a page, and then crashes at exit (github.com/google/sanitizers/issues/1322).
if(MUSTER_SANITIZE MATCHES "address")
  list(APPEND MUSTER_TEST_ENVIRONMENT LSAN_OPTIONS=intercept_tls_get_addr=0)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# muster_test(NAME SOURCES file... [LIBRARIES target...] [LABELS label...]): one cmocka program.
function(muster_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES;LABELS" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 LABELS "${arg_LABELS}"
                                          ENVIRONMENT "${MUSTER_TEST_ENVIRONMENT}")
  if("scale" IN_LIST arg_LABELS OR "slow" IN_LIST arg_LABELS)
    set_tests_properties(${name} PROPERTIES RUN_SERIAL TRUE)
  endif()
endfunction()

# tests/run has two places for each core. A test that keeps a core busy for seconds takes both.
function(muster_tests_compute)
  set_tests_properties(${ARGN} PROPERTIES PROCESSORS 2 COST 10)
endfunction()

# A test that waits for many seconds starts first, so that the others run meanwhile.
function(muster_tests_wait)
  set_tests_properties(${ARGN} PROPERTIES COST 20)
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
