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
