# Whole jobs of real processes: the examples and muster-bench, started as a user would start them.

if(NOT MUSTER_BUILD_EXAMPLES)
  return()
endif()

find_package(ZLIB REQUIRED)

add_library(jobs_support STATIC command.c connections.c idx_files.c)
target_link_libraries(jobs_support PUBLIC muster::muster ZLIB::ZLIB PkgConfig::CMOCKA)

foreach(name hello echo_server parameter_server actors allreduce_training bench)
  muster_test(jobs_${name} SOURCES ${name}_test.c LIBRARIES jobs_support)
endforeach()
if(MUSTER_WITH_GRPC AND NOT MUSTER_SANITIZE MATCHES "thread")
  target_compile_definitions(jobs_parameter_server PRIVATE WITH_GRPC)
endif()
muster_tests_compute(jobs_bench jobs_parameter_server)
foreach(name fashion_mnist liveness scale)
  muster_test(jobs_${name} SOURCES ${name}_test.c LIBRARIES jobs_support LABELS scale)
endforeach()
set_tests_properties(jobs_fashion_mnist PROPERTIES TIMEOUT 900) # nine full trainings
