# What `cpack` makes: a .deb for each component of Install.cmake. A module is a package of its own,
# so that only those who use it need its libraries.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES /\\.git/ "^${PROJECT_SOURCE_DIR}/(build[^/]*|dist|\\.venv)/")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "The Muster maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_MUSTER_PACKAGE_NAME muster)
set(CPACK_DEBIAN_MUSTER_DESCRIPTION "The library, its headers and the muster command.")
set(CPACK_DEBIAN_MUSTER_PACKAGE_DEPENDS libprotobuf-c-dev) # <muster/service.h> includes its header
set(CPACK_DEBIAN_MUSTER_PACKAGE_SUGGESTS
    "muster-grpc, muster-redis, protobuf-c-compiler, libuv1-dev, libsodium-dev")

# CPack's own way to write these would take each module for a shared library with no version.
set(control ${PROJECT_BINARY_DIR}/debian)
get_target_property(soversion muster SOVERSION)
file(WRITE ${control}/shlibs "libmuster ${soversion} muster (>= ${PROJECT_VERSION})\n")
file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_MUSTER_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# muster_module_package(NAME description). A module loads only into its own release.
macro(muster_module_package name description)
  string(TOUPPER CPACK_DEBIAN_MUSTER-${name} package)
  set(${package}_PACKAGE_NAME muster-${name})
  set(${package}_DESCRIPTION "${description}")
  set(${package}_PACKAGE_DEPENDS "muster (= ${PROJECT_VERSION})")
endmacro()
muster_module_package(grpc "The module for the gRPC transport, TLS and the front door.")
muster_module_package(redis "The module that lets a job meet in Redis.")

include(CPack)
