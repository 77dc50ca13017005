# The front door, called by Python's gRPC client.

# gRPC is not built for ThreadSanitizer, which then takes all of its hand-overs for races.
if(NOT MUSTER_WITH_GRPC OR MUSTER_SANITIZE MATCHES thread)
  return()
endif()

find_program(MUSTER_GRPC_PYTHON python3 HINTS /usr/bin REQUIRED)
find_path(MUSTER_GRPC_PROTO_DIR grpc/health/v1/health.proto HINTS /usr/share/grpc-proto REQUIRED)

add_executable(door_worker worker.c)
muster_protobuf(door_worker FILES counter.proto google/protobuf/empty.proto)
target_link_libraries(door_worker PRIVATE muster::muster)
add_dependencies(door_worker muster_grpc muster_cli)

set(environment ${MUSTER_TEST_ENVIRONMENT} DOOR_WORKER=$<TARGET_FILE:door_worker>
                GRPC_PROTO_DIR=${MUSTER_GRPC_PROTO_DIR}
                CERTIFICATES=${PROJECT_BINARY_DIR}/tests/certificates)
foreach(name calls entry life)
  add_test(NAME door_${name} COMMAND ${MUSTER_GRPC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
  set_tests_properties(door_${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
endforeach()
set_tests_properties(door_entry PROPERTIES FIXTURES_REQUIRED certificates)
