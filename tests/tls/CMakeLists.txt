# TLS for the store and the pipes. Certificates are made anew for each run of the tests.

if(NOT MUSTER_WITH_GRPC)
  return()
endif()

set(maker ${CMAKE_CURRENT_SOURCE_DIR}/make-certificates)
set(directory ${PROJECT_BINARY_DIR}/tests/certificates)
add_test(NAME tls_certificates COMMAND ${maker} ${directory})
set_tests_properties(tls_certificates PROPERTIES FIXTURES_SETUP certificates)
add_library(test_certificates INTERFACE)
target_compile_definitions(test_certificates INTERFACE CERTIFICATES="${directory}"
                                                       MAKE_CERTIFICATES="${maker}")

# gRPC is not instrumented, so ThreadSanitizer cannot see how it synchronises.
if(MUSTER_SANITIZE MATCHES "thread")
  return()
endif()

function(tls_test name)
  muster_test(tls_${name} ${ARGN})
  target_link_libraries(tls_${name} PRIVATE test_certificates)
  add_dependencies(tls_${name} muster_grpc)
  set_tests_properties(tls_${name} PROPERTIES FIXTURES_REQUIRED certificates)
endfunction()

tls_test(faults SOURCES faults.c secure_job.c LIBRARIES muster_test_support)
tls_test(jobs SOURCES jobs.c relay.c secure_job.c LIBRARIES muster_test_support)
if(MUSTER_BUILD_EXAMPLES)
  tls_test(launcher SOURCES launcher.c LIBRARIES jobs_support)
endif()

foreach(topic keys members barriers votes)
  tls_test(store_${topic} SOURCES ../store/${topic}.c ../store/backend_tcp.c LIBRARIES store_fixture)
endforeach()
