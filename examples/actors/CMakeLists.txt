add_executable(actors cartpole.c main.c)
target_link_libraries(actors PRIVATE example_flags muster::muster m)
