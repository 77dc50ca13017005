# Fails each of the library's allocations in turn.

muster_test(allocation SOURCES allocation.c heap.c scenario.c LIBRARIES muster_internal)
foreach(function malloc calloc realloc strdup aligned_alloc free mmap munmap)
  target_link_options(allocation PRIVATE LINKER:--wrap=${function})
endforeach()

# libuv closes descriptors by a raw system call, which ThreadSanitizer does not see. It then reports
# a race whenever one agent is given a number that the other, having failed, has just closed.
if(MUSTER_SANITIZE MATCHES "thread")
  set_tests_properties(allocation PROPERTIES DISABLED TRUE)
endif()
