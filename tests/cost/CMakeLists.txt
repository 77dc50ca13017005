# What a call costs, counted rather than timed.

muster_test(cost_allocations SOURCES allocations.c heap.c LIBRARIES muster_test_support)
muster_test(cost_packets SOURCES packets.c LIBRARIES muster_test_support ${CMAKE_DL_LIBS})
muster_test(cost_polls SOURCES polls.c LIBRARIES muster_internal)

# Frames wait only microseconds for one another, which instrumented code outlasts.
if(NOT MUSTER_SANITIZE)
  muster_test(cost_writes SOURCES writes.c LIBRARIES muster_test_support ${CMAKE_DL_LIBS})
endif()
