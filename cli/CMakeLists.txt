# The `muster` command, on the public headers, libuv and cJSON alone.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(muster_cli ${sources})
target_include_directories(muster_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(muster_cli PRIVATE muster PkgConfig::LIBUV PkgConfig::CJSON)
set_target_properties(muster_cli PROPERTIES OUTPUT_NAME muster)
