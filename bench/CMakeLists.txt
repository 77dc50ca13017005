# muster-bench: worker programs that measure the library through its public headers.

option(MUSTER_BUILD_PEERS "Build what bench/run compares with: TensorPipe, gRPC, Gloo, floors" OFF)

# The method, which Muster and its peers share.
add_library(bench_method STATIC complain.c hold.c question.c reduction.c statistics.c trial.c)
target_include_directories(bench_method PUBLIC .)
# At -O2, GCC vectorises only the loops that need no remainder.
set_source_files_properties(reduction.c PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)

add_executable(muster-bench allreduce.c callers.c calls.c echo.c flags.c main.c sessions.c
                            topology.c)
target_link_libraries(muster-bench PRIVATE bench_method muster::muster Threads::Threads)

if(MUSTER_BUILD_PEERS)
  add_subdirectory(peers)
endif()
