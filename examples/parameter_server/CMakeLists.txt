add_executable(parameter_server main.c server.c shard.c trainer.c)
target_link_libraries(parameter_server PRIVATE example_classifier muster::muster)
