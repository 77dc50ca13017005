# The gRPC module. It has its own copy of a few stateless files of the library, and reaches the rest
# through mu_grpc_host.

# pkg-config takes seconds to walk Debian's graph of Abseil libraries, and minutes for newer ones.
set(MUSTER_GRPC_PREFIX "" CACHE PATH "Where gRPC and its OpenSSL are, if not in the system's folders")
list(PREPEND CMAKE_PREFIX_PATH ${MUSTER_GRPC_PREFIX})
find_path(MUSTER_GRPC_INCLUDE_DIR grpc/grpc.h)
find_library(MUSTER_GRPC_LIBRARY grpc)
find_library(MUSTER_GPR_LIBRARY gpr)
find_package(OpenSSL QUIET)
if(NOT (MUSTER_GRPC_INCLUDE_DIR AND MUSTER_GRPC_LIBRARY AND MUSTER_GPR_LIBRARY AND OPENSSL_FOUND))
  muster_module_unavailable(MUSTER_WITH_GRPC
    "gRPC's C core or OpenSSL was not found. Install them (libgrpc-dev and libssl-dev on Debian), "
    "or configure with -DMUSTER_GRPC_PREFIX=DIR or -DMUSTER_WITH_GRPC=OFF.")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
muster_module(grpc ${sources} ../base/agenda.c ../base/error.c ../base/log.c ../base/parse.c
              ../base/url.c ../transport/address.c ../transport/copy.c)
target_include_directories(muster_grpc PRIVATE ${LIBUV_INCLUDE_DIRS})
target_include_directories(muster_grpc SYSTEM PRIVATE ${MUSTER_GRPC_INCLUDE_DIR})
target_link_libraries(muster_grpc PRIVATE ${MUSTER_GRPC_LIBRARY} ${MUSTER_GPR_LIBRARY} OpenSSL::SSL
                                          OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(muster_grpc PRIVATE LINKER:--as-needed)
set_target_properties(muster_grpc PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON) # for MUSTER_GRPC_PREFIX
