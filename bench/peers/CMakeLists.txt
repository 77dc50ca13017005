# What Muster is compared with. None of these links Muster.

enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)

pkg_check_modules(GRPC REQUIRED grpc)
find_library(GLOO_LIBRARY gloo REQUIRED)
find_library(TENSORPIPE_LIBRARY tensorpipe REQUIRED)

add_library(peer_support STATIC loopback.c pair.c)
target_link_libraries(peer_support PUBLIC bench_method Threads::Threads)

add_custom_target(peers)
function(muster_peer name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE peer_support ${ARGN})
  # A library that is loaded and never used would slow the start of a process.
  target_link_options(${name} PRIVATE LINKER:--as-needed)
  add_dependencies(peers ${name})
endfunction()

muster_peer(peer-gloo gloo.cc ${GLOO_LIBRARY})
target_compile_options(peer-gloo PRIVATE -O3) # vectorises its sum
muster_peer(peer-grpc grpc.c ${GRPC_LINK_LIBRARIES})
muster_peer(peer-tensorpipe tensorpipe.cc ${TENSORPIPE_LIBRARY})
muster_peer(floor-processes processes.c PkgConfig::LIBUV)
muster_peer(floor-sockets sockets.c)
