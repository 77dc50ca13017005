# The Redis module. It has its own copy of a few stateless files of the library.

pkg_check_modules(HIREDIS IMPORTED_TARGET hiredis)
if(NOT HIREDIS_FOUND)
  muster_module_unavailable(MUSTER_WITH_REDIS
    "hiredis was not found. Install it (libhiredis-dev on Debian), or configure with "
    "-DMUSTER_WITH_REDIS=OFF.")
  return()
endif()

file(GLOB scripts CONFIGURE_DEPENDS lua/*.lua)
add_custom_command(
  OUTPUT script.c DEPENDS ${scripts} embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=script.c -DSHARED=shelf,state
          -DPARTS=answers,epochs,keys,seats,members,barriers,votes,claims,proofs,survey,sessions
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

set(base agenda.c error.c name.c table.c)
list(TRANSFORM base PREPEND ${PROJECT_SOURCE_DIR}/rpc/base/)
muster_module(redis connection.c line.c message.c module.c request.c session.c script.c ${base})
target_include_directories(muster_redis PRIVATE ${LIBUV_INCLUDE_DIRS})
target_link_libraries(muster_redis PRIVATE PkgConfig::HIREDIS)
