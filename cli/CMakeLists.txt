# The `muster` command, on the public headers and libuv alone.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(muster_cli ${sources})
target_link_libraries(muster_cli PRIVATE muster PkgConfig::LIBUV)
set_target_properties(muster_cli PROPERTIES OUTPUT_NAME muster)
