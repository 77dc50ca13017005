# Collectives, through the public API; and the arithmetic of reductions by itself.

foreach(topic results failures strays)
  muster_test(collective_${topic} SOURCES ${topic}.c members.c LIBRARIES muster_test_support)
endforeach()
muster_tests_compute(collective_results)
muster_tests_wait(collective_failures)

muster_test(collective_combine SOURCES combine.c LIBRARIES muster_internal)
