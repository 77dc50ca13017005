# Jobs that other launchers start. The script `optional` beside this runs real torchrun and Slurm.

add_library(launchers_environment STATIC environment.c)
target_include_directories(launchers_environment PRIVATE ${PROJECT_SOURCE_DIR}
                                                         ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(launchers_environment PUBLIC PkgConfig::CMOCKA)

muster_test(launchers_variables SOURCES variables.c ../support/check.c
            LIBRARIES launchers_environment muster_internal)
muster_test(launchers_surroundings SOURCES surroundings.c LIBRARIES muster_internal)
muster_test(launchers_meetings SOURCES meetings.c torch_store.c
            LIBRARIES launchers_environment muster_test_support)

add_executable(launched_worker worker.c)
target_link_libraries(launched_worker PRIVATE muster::muster)

if(MUSTER_BUILD_EXAMPLES)
  muster_test(launchers_mpi SOURCES mpi.c LIBRARIES jobs_support)
  target_compile_definitions(launchers_mpi PRIVATE WORKER="$<TARGET_FILE:launched_worker>"
                                                   MPICH_RUN="${CMAKE_CURRENT_SOURCE_DIR}/mpich")
  add_dependencies(launchers_mpi launched_worker)
endif()

if(MUSTER_WITH_GRPC AND NOT MUSTER_SANITIZE MATCHES "thread")
  add_test(NAME launchers_tls COMMAND launchers_meetings */grpc)
  set_tests_properties(launchers_tls PROPERTIES TIMEOUT 600 FIXTURES_REQUIRED certificates
                                                ENVIRONMENT "${MUSTER_TEST_ENVIRONMENT}")
  add_dependencies(launchers_meetings muster_grpc)
  target_link_libraries(launchers_meetings PRIVATE test_certificates)
  target_compile_definitions(launchers_meetings PRIVATE WITH_TLS)
endif()
