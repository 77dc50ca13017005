# Programs that use Muster as any user would, through its public headers.

add_executable(hello hello.c)
target_link_libraries(hello PRIVATE muster::muster)

add_executable(echo_server echo_server.c)
target_link_libraries(echo_server PRIVATE muster::muster Threads::Threads)

add_subdirectory(common)

add_executable(allreduce_training allreduce_training.c)
target_link_libraries(allreduce_training PRIVATE example_classifier muster::muster)

add_subdirectory(actors)
add_subdirectory(parameter_server)
add_subdirectory(typed_service)
