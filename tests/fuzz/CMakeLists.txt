# libFuzzer targets, which the script `run` builds and runs. A plain build only compiles them.

if(MUSTER_SANITIZE AND NOT MUSTER_SANITIZE MATCHES "fuzzer-no-link")
  return()
endif()

add_library(fuzz_support STATIC forge.c fuzz.c network.c program.c worker.c)
target_link_libraries(fuzz_support PUBLIC muster_internal)

add_custom_target(fuzzers)
foreach(target frames handshake messages options pipe store_client store_service)
  if(MUSTER_SANITIZE MATCHES "fuzzer-no-link")
    add_executable(fuzz_${target} ${target}.c)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${target})
  else()
    add_library(fuzz_${target} OBJECT ${target}.c)
  endif()
  target_link_libraries(fuzz_${target} PRIVATE fuzz_support)
endforeach()
target_link_libraries(fuzz_messages PRIVATE service_schemas)
