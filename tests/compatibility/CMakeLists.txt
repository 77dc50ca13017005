# What a release has promised, against the records in records/. See docs/testing.md.

if(MUSTER_SANITIZE)
  return()
endif()

find_program(MUSTER_TEST_PYTHON python3 HINTS /usr/bin REQUIRED DOC "A Python with pytest and NumPy")

add_custom_target(compatibility_programs)
add_dependencies(compatibility_programs muster muster_cli)

# specimens(NAME SOURCES file... LIBRARIES target...): a program that prints the facts of a record.
function(specimens name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(specimens_${name} ${name}.c specimen.c ${arg_SOURCES})
  target_link_libraries(specimens_${name} PRIVATE ${arg_LIBRARIES} PkgConfig::CMOCKA)
  add_dependencies(compatibility_programs specimens_${name})
endfunction()

specimens(wire SOURCES ../support/check.c LIBRARIES muster_internal)
specimens(store SOURCES ../store/backend_memory.c LIBRARIES store_fixture)
target_link_options(specimens_store PRIVATE LINKER:--wrap=mu_store_client_new)
specimens(job SOURCES ../support/check.c ../support/latch.c ../support/task.c
          LIBRARIES muster_internal)
target_link_options(specimens_job PRIVATE LINKER:--wrap=mu_descriptor_decode
                                          LINKER:--wrap=muster_store_set_ephemeral)
add_executable(store_watcher watcher.c)
target_link_libraries(store_watcher PRIVATE muster)
add_dependencies(compatibility_programs store_watcher)

set(guards exports layers abi variables commands schemas labels wire store job launchers)
set(modules "")
foreach(module grpc redis)
  if(TARGET muster_${module})
    list(APPEND modules $<TARGET_FILE:muster_${module}>)
    add_dependencies(compatibility_programs muster_${module})
  endif()
endforeach()
if(MUSTER_WITH_REDIS)
  specimens(redis SOURCES ../redis/backend.c LIBRARIES test_redis store_fixture)
  list(APPEND guards redis)
endif()
set(extension "")
if(MUSTER_WITH_PYTHON)
  set(extension $<TARGET_FILE:muster_python>)
  add_dependencies(compatibility_programs muster_python)
  list(APPEND guards python pickles json) # pickles must make the first agent
endif()
set(bench "")
if(MUSTER_BUILD_EXAMPLES)
  set(bench $<TARGET_FILE:muster-bench>)
  add_dependencies(compatibility_programs muster-bench)
  list(APPEND guards bench)
endif()

set(description ${CMAKE_CURRENT_BINARY_DIR}/build.ini)
file(GENERATE OUTPUT ${description} CONTENT "[build]
folder = ${PROJECT_BINARY_DIR}
includes = $<TARGET_PROPERTY:muster,INTERFACE_INCLUDE_DIRECTORIES>
library = $<TARGET_FILE:muster>
modules = ${modules}
extension = ${extension}
command = $<TARGET_FILE:muster_cli>
bench = ${bench}
specimens = $<TARGET_FILE_DIR:specimens_wire>
protoc = ${PROTOC_C}
")

# Outside a suite, a cmocka assertion says what failed only if it is to abort.
set(guard ${CMAKE_COMMAND} -E env ${MUSTER_TEST_ENVIRONMENT} CMOCKA_TEST_ABORT=1
          ${MUSTER_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/guard.py ${description})
foreach(name ${guards})
  add_test(NAME compatibility_${name} COMMAND ${guard} ${name})
  set_tests_properties(compatibility_${name} PROPERTIES TIMEOUT 600 SKIP_REGULAR_EXPRESSION
                                                        "^skipped: ")
endforeach()

add_custom_target(update_records COMMAND ${guard} --update ${guards} VERBATIM)
add_dependencies(update_records compatibility_programs)
