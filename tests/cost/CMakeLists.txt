# What a call costs, counted rather than timed.

muster_test(cost_allocations SOURCES allocations.c heap.c LIBRARIES muster_test_support)
