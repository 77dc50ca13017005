# The gRPC module. It has its own copy of a few stateless files of the library, and reaches the rest
# through mu_grpc_host.

pkg_check_modules(GRPC IMPORTED_TARGET grpc gpr libssl libcrypto)
if(NOT GRPC_FOUND)
  message(FATAL_ERROR "gRPC's C core or OpenSSL was not found. Install them (libgrpc-dev and "
                      "libssl-dev on Debian), or configure with -DMUSTER_WITH_GRPC=OFF.")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
muster_module(grpc ${sources} ../base/agenda.c ../base/error.c ../base/log.c ../base/parse.c
              ../base/url.c ../transport/address.c)
target_include_directories(muster_grpc PRIVATE ${LIBUV_INCLUDE_DIRS})
target_link_libraries(muster_grpc PRIVATE PkgConfig::GRPC Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(muster_grpc PRIVATE LINKER:--as-needed)
