# What a call costs, counted rather than timed.

muster_test(cost_allocations SOURCES allocations.c heap.c LIBRARIES muster_test_support)

# Frames wait only microseconds for one another, which instrumented code outlasts.
if(NOT MUSTER_SANITIZE)
  muster_test(cost_writes SOURCES writes.c LIBRARIES muster_test_support ${CMAKE_DL_LIBS})
endif()
