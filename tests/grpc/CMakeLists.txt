# The gRPC transport: the suites that every transport passes, and what is peculiar to it.

# gRPC is not instrumented, so ThreadSanitizer cannot see how it synchronises.
if(NOT MUSTER_WITH_GRPC OR MUSTER_SANITIZE MATCHES "thread")
  return()
endif()

# Runs a test program with the argument that makes it use gRPC.
function(grpc_test program argument)
  add_test(NAME grpc_${program} COMMAND ${program} ${argument})
  set_tests_properties(grpc_${program} PROPERTIES TIMEOUT 600 ENVIRONMENT "${MUSTER_TEST_ENVIRONMENT}")
endfunction()

grpc_test(transport_conformance grpc)
grpc_test(agent_calls */grpc)
grpc_test(agent_deaths */grpc)
grpc_test(collective_results */grpc)
grpc_test(collective_failures */grpc)
foreach(topic deaths lifetime objects)
  grpc_test(reference_${topic} */grpc)
endforeach()
if(NOT MUSTER_SANITIZE) # under which hundreds of dials take too long
  grpc_test(agent_pipes */grpc)
  grpc_test(agent_shutdown */grpc)
  muster_tests_compute(grpc_agent_pipes)
endif()

add_executable(traps traps.c)
target_link_libraries(traps PRIVATE muster_test_support test_certificates)
add_dependencies(traps muster_grpc)
grpc_test(traps */grpc)
set_tests_properties(grpc_traps PROPERTIES FIXTURES_REQUIRED certificates)

if(MUSTER_BUILD_EXAMPLES)
  muster_test(grpc_jobs SOURCES jobs.c LIBRARIES jobs_support)
  add_dependencies(grpc_jobs muster_grpc)
endif()
