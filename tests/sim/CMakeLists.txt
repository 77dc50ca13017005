# The simulator: whole jobs of the real core and store, in one thread and in virtual time.

if(MUSTER_SANITIZE MATCHES "thread")
  return() # one thread has no races
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(simulate ${sources})
target_link_libraries(simulate PRIVATE muster_internal)
foreach(function malloc calloc realloc aligned_alloc strdup free mmap munmap)
  target_link_options(simulate PRIVATE LINKER:--wrap=${function})
endforeach()

if(MUSTER_SANITIZE)
  set(seeds 1000)
else()
  set(seeds 5000)
endif()
add_test(NAME sim_keeps_the_promises COMMAND simulate --seeds 1 ${seeds} --require-totals)
add_test(NAME sim_repeats_a_seed_exactly COMMAND simulate --seeds 1 100 --twice)
add_test(NAME sim_forgets_the_failures_of_old_dials COMMAND simulate --seed 30714)
set_tests_properties(sim_keeps_the_promises sim_repeats_a_seed_exactly PROPERTIES TIMEOUT 600)
muster_tests_compute(sim_keeps_the_promises)
