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

muster_test(redis_launcher SOURCES launcher.c LIBRARIES cli_support test_redis)

# These have one thread, and so no races.
if(NOT MUSTER_SANITIZE MATCHES "thread")
  foreach(source ../store/keys.c ../store/members.c ../store/barriers.c ../store/votes.c leases.c)
    cmake_path(GET source STEM topic)
    muster_test(redis_${topic} SOURCES ${source} backend.c LIBRARIES test_redis store_fixture)
    target_compile_definitions(redis_${topic} PRIVATE LIVENESS=4)
  endforeach()
  muster_tests_wait(redis_members redis_leases)
endif()

# redis_agent_test(TOPIC [pattern...] [DEATHS pattern...] [SLOW pattern...]): those tests of
# tests/agent/TOPIC.c, on Redis. The last two lists have short leases; the last is outside CI.
function(redis_agent_test topic)
  cmake_parse_arguments(arg "" "" "DEATHS;SLOW" ${ARGN})
  add_executable(redis_agent_${topic} ../agent/${topic}.c keeper.c)
  target_link_libraries(redis_agent_${topic} PRIVATE muster_test_support test_redis)
  foreach(pattern ${arg_UNPARSED_ARGUMENTS} ${arg_DEATHS} ${arg_SLOW})
    string(REGEX REPLACE "[*/].*" "" name redis_agent_${topic}_${pattern})
    add_test(NAME ${name} COMMAND redis_agent_${topic} ${pattern})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${MUSTER_TEST_ENVIRONMENT}")
    if(NOT pattern IN_LIST arg_UNPARSED_ARGUMENTS)
      set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT TEST_SHORT_LEASE=1)
    endif()
    if(pattern IN_LIST arg_SLOW)
      set_tests_properties(${name} PROPERTIES LABELS slow)
    endif()
  endforeach()
endfunction()

# All but those that are about hosting the native store, or about its handshake.
set(plain DEATHS)
if(MUSTER_SANITIZE)
  set(plain SLOW)
endif()
redis_agent_test(joining a_conflicting* two_jobs* ${plain} a_death* a_rerun* SLOW a_short_job*
                 the_job_runs*)
redis_agent_test(
  deaths DEATHS a_call_whose*/shm known_peers*/tcp
  ${plain} the_first_call*/tcp a_server*dies/tcp survivors*/tcp a_frozen_worker*/tcp
  SLOW a_server_is_told_of* busy_handlers*)
redis_agent_test(elastic an_elastic* a_full* waiting* calls_reach*/tcp SLOW a_watcher*
                 a_replacement*/tcp)
redis_agent_test(
  shutdown shutdown*/tcp leaving*/tcp shutdown_keeps* shutdown_waits_for_callbacks*
  shutdown_now_works* a_cancelled* freeing* SLOW a_shutdown* a_large*/tcp workers*/tcp)

if(MUSTER_BUILD_EXAMPLES)
  muster_test(redis_scale SOURCES scale.c LIBRARIES test_redis jobs_support LABELS scale)
  add_dependencies(redis_scale muster_cli muster-bench)
endif()
