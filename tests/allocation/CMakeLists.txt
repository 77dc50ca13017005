# Fails each of the library's allocations in turn.

muster_test(allocation SOURCES allocation.c heap.c scenario.c LIBRARIES muster_internal)
foreach(function malloc calloc realloc strdup aligned_alloc free mmap munmap)
  target_link_options(allocation PRIVATE LINKER:--wrap=${function})
endforeach()
set_tests_properties(allocation PROPERTIES RUN_SERIAL TRUE) # dozens of processes at once

# Its thousand or so processes take ThreadSanitizer more than a minute.
if(MUSTER_SANITIZE MATCHES "thread")
  set_target_properties(allocation PROPERTIES EXCLUDE_FROM_ALL TRUE)
  set_tests_properties(allocation PROPERTIES DISABLED TRUE)
endif()
