# The libraries that Muster itself needs. cmake/install-dependencies installs them on Debian.

function(muster_missing what package)
  message(FATAL_ERROR "Muster needs ${what}, which was not found. Install it (${package} on Debian).")
endfunction()

# muster_require(NAME module package): the target PkgConfig::NAME, or an error that names the remedy.
macro(muster_require name module package)
  pkg_check_modules(${name} IMPORTED_TARGET ${module})
  if(NOT ${name}_FOUND)
    muster_missing("${module} with its headers" ${package})
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(PkgConfig)
if(NOT PKG_CONFIG_FOUND)
  muster_missing(pkg-config pkgconf)
endif()
muster_require(LIBUV libuv>=1.44 libuv1-dev)
muster_require(PROTOBUF_C libprotobuf-c>=1.3 libprotobuf-c-dev)
muster_require(SODIUM libsodium libsodium-dev)
muster_require(CJSON libcjson libcjson-dev)
find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  muster_missing(protoc-c protobuf-c-compiler)
endif()
