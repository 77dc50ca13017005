# muster-bench: worker programs that measure the library through its public headers.

add_executable(muster-bench calls.c flags.c main.c statistics.c topology.c)
target_link_libraries(muster-bench PRIVATE muster::muster m)
