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
