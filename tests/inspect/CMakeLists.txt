# Looking into a live job: through <muster/inspect.h>, and with the `muster` command.

muster_test(inspect_survey SOURCES survey.c LIBRARIES muster_test_support)
if(NOT MUSTER_BUILD_EXAMPLES)
  return()
endif()

muster_test(inspect_commands SOURCES commands.c runtime.c LIBRARIES jobs_support)
muster_test(inspect_scale SOURCES scale.c runtime.c LIBRARIES jobs_support LABELS scale)
add_executable(inspect_worker worker.c)
target_link_libraries(inspect_worker PRIVATE muster)
target_compile_definitions(inspect_commands PRIVATE WORKER="$<TARGET_FILE:inspect_worker>")
add_dependencies(inspect_commands inspect_worker muster_cli)
add_dependencies(inspect_scale muster_cli muster-bench)

if(MUSTER_WITH_REDIS)
  target_link_libraries(inspect_commands PRIVATE test_redis)
  target_compile_definitions(inspect_commands PRIVATE WITH_REDIS)
endif()

if(MUSTER_WITH_GRPC AND NOT MUSTER_SANITIZE MATCHES "thread")
  add_test(NAME inspect_survey_grpc COMMAND inspect_survey */grpc)
  set_tests_properties(inspect_survey_grpc PROPERTIES TIMEOUT 600
                                                      ENVIRONMENT "${MUSTER_TEST_ENVIRONMENT}")
  add_dependencies(inspect_survey muster_grpc)
  add_dependencies(inspect_commands muster_grpc)
  target_link_libraries(inspect_commands PRIVATE test_certificates)
  set_tests_properties(inspect_commands PROPERTIES FIXTURES_REQUIRED certificates)
endif()
