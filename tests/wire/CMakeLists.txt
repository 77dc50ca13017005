# The wire layer: bytes in, bytes out.

foreach(name handshake token)
  muster_test(wire_${name} SOURCES ${name}.c ../support/check.c LIBRARIES muster_internal)
endforeach()
