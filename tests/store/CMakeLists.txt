# The store: what every backend must do, the native one's own limits, and the public API.

# loops.c is linked only into the programs whose backend asks for it.
add_library(store_fixture STATIC fixture.c loops.c)
target_link_libraries(store_fixture PUBLIC muster_internal PkgConfig::CMOCKA)

# A backend is one file that implements backend.h.
foreach(backend tcp memory)
  foreach(topic keys members barriers votes)
    muster_test(store_${topic}_${backend} SOURCES ${topic}.c backend_${backend}.c
                LIBRARIES store_fixture)
  endforeach()
endforeach()

muster_test(store_service SOURCES service.c backend_memory.c LIBRARIES store_fixture)
target_link_options(store_service PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup)
if(MUSTER_SANITIZE MATCHES "thread") # one thread has no races
  set_tests_properties(store_service PROPERTIES DISABLED TRUE)
endif()

foreach(topic api rendezvous server)
  muster_test(store_${topic} SOURCES ${topic}.c LIBRARIES muster_test_support)
endforeach()
muster_tests_wait(store_rendezvous)

# ThreadSanitizer takes half a minute to copy its 256 MiB.
if(NOT MUSTER_SANITIZE MATCHES "thread")
  muster_test(store_backlog SOURCES backlog.c LIBRARIES muster_test_support)
endif()
