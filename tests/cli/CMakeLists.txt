# The `muster` command, run as a user would run it. Most workers here are shell scripts.

add_executable(cli_worker worker.c)
target_link_libraries(cli_worker PRIVATE muster::muster)

add_library(cli_support STATIC scratch.c ../jobs/command.c)
target_include_directories(cli_support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(cli_support PRIVATE WORKER_PATH="$<TARGET_FILE:cli_worker>")
target_link_libraries(cli_support PUBLIC muster::muster PkgConfig::CMOCKA)
add_dependencies(cli_support muster_cli cli_worker)

foreach(name usage store workers output terminal stopping elastic roles restarts hosts)
  muster_test(cli_${name} SOURCES ${name}_test.c LIBRARIES cli_support)
endforeach()
muster_test(cli_scale SOURCES scale_test.c LIBRARIES cli_support LABELS scale)
