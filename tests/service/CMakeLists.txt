# Typed services, and their example.

add_library(service_schemas STATIC)
muster_protobuf(service_schemas FILES test/garden.proto test/tree.proto IMPORT_DIRS proto)

add_library(service_garden STATIC garden.c)
target_link_libraries(service_garden PUBLIC service_schemas muster_test_support)

foreach(topic calls limits registration)
  muster_test(service_${topic} SOURCES ${topic}.c LIBRARIES service_garden)
endforeach()
muster_test(service_schema SOURCES schema.c LIBRARIES service_schemas muster_internal)

if(NOT MUSTER_BUILD_EXAMPLES)
  return()
endif()

muster_test(service_example SOURCES example.c LIBRARIES jobs_support)
add_dependencies(service_example greeter muster_cli)

# A program built without a sanitizer cannot load a library built with one.
if(MUSTER_INSTALL AND NOT MUSTER_SANITIZE)
  add_test(NAME service_installed
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed ${PROJECT_BINARY_DIR}
                   $<IF:$<BOOL:${MUSTER_WITH_GRPC}>,grpc,tcp>)
  set(tools CMAKE=${CMAKE_COMMAND} CC=${CMAKE_C_COMPILER})
  set_tests_properties(service_installed PROPERTIES TIMEOUT 600
                       ENVIRONMENT "${MUSTER_TEST_ENVIRONMENT};${tools}")
endif()
