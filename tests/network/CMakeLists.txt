# Jobs across hosts that are network namespaces. Skipped where those cannot be made.

set(skipped 77)

add_library(network_support STATIC network.c remote.c)
target_compile_definitions(network_support PRIVATE SKIP_RETURN_CODE=${skipped})
target_link_libraries(network_support PUBLIC muster_test_support)

foreach(topic addresses faults)
  muster_test(network_${topic} SOURCES ${topic}.c LIBRARIES network_support)
  set_tests_properties(network_${topic} PROPERTIES SKIP_RETURN_CODE ${skipped})
endforeach()
muster_tests_wait(network_addresses network_faults)
