# muster.Agent, with workers in processes of their own. Tests that need PyTorch skip without it.

add_executable(python_c_worker worker.c)
target_link_libraries(python_c_worker PRIVATE muster::muster)

muster_python_test(python_agent SANITIZED
                   FILES test_calls.py test_arrays.py test_errors.py test_references.py test_job.py
                         test_messages.py
                   ENVIRONMENT C_WORKER=$<TARGET_FILE:python_c_worker>)
muster_python_test(python_processes FILES test_processes.py test_trust.py
                   ENVIRONMENT WITH_GRPC=$<BOOL:${MUSTER_WITH_GRPC}>)
