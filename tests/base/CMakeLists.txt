# The base layer.

foreach(name agenda error name parse retention settings table url)
  muster_test(base_${name} SOURCES ${name}_test.c LIBRARIES muster_internal)
endforeach()
