# Remote references, through the public API.

foreach(topic bodies deaths lifetime objects)
  muster_test(reference_${topic} SOURCES ${topic}.c counter.c LIBRARIES muster_test_support)
endforeach()
