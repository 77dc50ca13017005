# Generates C for the schemas, to be included as "proto/NAME.pb-c.h".

file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
foreach(schema ${schemas})
  string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${PROJECT_BINARY_DIR}/${schema})
  add_custom_command(OUTPUT ${stem}.c ${stem}.h
                     COMMAND ${PROTOC_C} --c_out=${PROJECT_BINARY_DIR} ${schema}
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                     DEPENDS ${PROJECT_SOURCE_DIR}/${schema})
  list(APPEND generated ${stem}.c)
endforeach()

add_library(muster_proto OBJECT ${generated})
target_include_directories(muster_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(muster_proto PUBLIC PkgConfig::PROTOBUF_C)

# All generated code, for the linter. muster_protobuf() adds to it.
add_custom_target(muster_generated)
add_dependencies(muster_generated muster_proto)

# The front door's schemas have the names that its clients know, and are kept for reflection.
muster_protobuf(muster_proto FILES muster/v1/worker.proto grpc/health/v1/health.proto
                                   grpc/reflection/v1/reflection.proto)
