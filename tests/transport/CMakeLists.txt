# The transports, through their interface and against peers that break their protocol.

add_library(transport_fixture STATIC fixture.c stream.c ../support/check.c ../support/process.c)
target_link_libraries(transport_fixture PUBLIC muster_internal PkgConfig::CMOCKA)

foreach(name conformance copy shm shm_protocol selector address network withdrawal)
  muster_test(transport_${name} SOURCES ${name}.c LIBRARIES transport_fixture)
endforeach()
target_link_options(transport_shm PRIVATE
                    LINKER:--wrap=memfd_create,--wrap=mmap,--wrap=send,--wrap=recvmsg)
set_tests_properties(transport_network PROPERTIES SKIP_RETURN_CODE 77)
muster_tests_compute(transport_conformance)
