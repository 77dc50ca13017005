# Redis as the store: the suites that the native store passes, and what is peculiar to Redis.

if(NOT MUSTER_WITH_REDIS)
  return()
endif()

pkg_check_modules(HIREDIS REQUIRED IMPORTED_TARGET hiredis)

add_library(test_redis STATIC server.c ../support/check.c ../support/socket.c)
target_include_directories(test_redis PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_redis PUBLIC PkgConfig::HIREDIS PkgConfig::CMOCKA)
add_dependencies(test_redis muster_redis)

muster_test(redis_access SOURCES access.c LIBRARIES muster_test_support test_redis)

# These have one thread, and so no races.
if(NOT MUSTER_SANITIZE MATCHES "thread")
  foreach(source ../store/keys.c ../store/members.c ../store/barriers.c ../store/votes.c leases.c)
    cmake_path(GET source STEM topic)
    muster_test(redis_${topic} SOURCES ${source} backend.c LIBRARIES test_redis store_fixture)
    target_compile_definitions(redis_${topic} PRIVATE LIVENESS=4)
  endforeach()
  muster_tests_wait(redis_members redis_leases)
endif()

# redis_agent_test(TOPIC pattern...): those tests of tests/agent/TOPIC.c, on Redis. They are few,
# since each death takes seconds.
function(redis_agent_test topic)
  add_executable(redis_agent_${topic} ../agent/${topic}.c keeper.c)
  target_link_libraries(redis_agent_${topic} PRIVATE muster_test_support test_redis)
  foreach(pattern ${ARGN})
    string(REGEX REPLACE "[*/].*" "" name redis_agent_${topic}_${pattern})
    add_test(NAME ${name} COMMAND redis_agent_${topic} ${pattern})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${MUSTER_TEST_ENVIRONMENT}")
  endforeach()
endfunction()

if(MUSTER_SANITIZE)
  redis_agent_test(joining a_conflicting* two_jobs*)
  redis_agent_test(deaths a_call_whose*/shm known_peers*/tcp)
else()
  redis_agent_test(joining a_conflicting* two_jobs* a_death*)
  redis_agent_test(deaths a_call_whose*/shm known_peers*/tcp the_first_call*/tcp a_server*dies/tcp
                   survivors*/tcp a_frozen_worker*/tcp)
endif()
redis_agent_test(elastic an_elastic* a_full*)
redis_agent_test(shutdown shutdown*/tcp leaving*/tcp)

if(MUSTER_BUILD_EXAMPLES)
  muster_test(redis_scale SOURCES scale.c LIBRARIES test_redis jobs_support LABELS scale)
  add_dependencies(redis_scale muster_cli muster-bench)
endif()
