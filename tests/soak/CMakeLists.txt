# The soak is too long for ctest; ./run starts it.

add_executable(soak growth.c supervisor.c worker.c)
target_link_libraries(soak PRIVATE muster_test_support)
add_dependencies(soak muster_cli)
