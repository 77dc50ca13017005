# The library, shared and static: the agent's layers and the store. Tests link muster_internal, an
# archive of the same objects in which the hidden symbols can be reached. The three differ only in
# where base/module.c looks for the modules.

file(GLOB sources CONFIGURE_DEPENDS */*.c ${PROJECT_SOURCE_DIR}/store/*.c)
list(FILTER sources EXCLUDE REGEX "/rpc/(grpc/[^/]*|base/module\\.c)$")
add_library(muster_objects OBJECT ${sources})
target_include_directories(muster_objects PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(muster_objects PUBLIC MU_VERSION="${PROJECT_VERSION}")
target_link_libraries(muster_objects PUBLIC muster_proto PkgConfig::LIBUV PkgConfig::SODIUM
                                            Threads::Threads ${CMAKE_DL_LIBS})

add_library(muster SHARED base/module.c)
add_library(muster::muster ALIAS muster)
target_link_libraries(muster PRIVATE muster_objects muster_proto)
target_include_directories(muster PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(muster PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

add_library(muster_static_loader OBJECT EXCLUDE_FROM_ALL base/module.c)
target_compile_definitions(muster_static_loader PRIVATE MU_STATIC)
target_link_libraries(muster_static_loader PRIVATE muster_objects)

muster_archive(muster_static muster_objects muster_proto muster_static_loader)
add_library(muster::static ALIAS muster_static)
target_include_directories(muster_static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(muster_static PRIVATE
  "$<BUILD_INTERFACE:PkgConfig::LIBUV;PkgConfig::SODIUM;PkgConfig::PROTOBUF_C>"
  $<INSTALL_INTERFACE:PkgConfig::MUSTER_STATIC_NEEDS> Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(muster_static PROPERTIES OUTPUT_NAME muster EXPORT_NAME static)

add_library(muster_internal STATIC EXCLUDE_FROM_ALL base/module.c)
target_compile_definitions(muster_internal
                           PRIVATE MU_MODULE_DIRECTORY="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
target_link_libraries(muster_internal PUBLIC muster_objects muster_proto)

# A call crosses a dozen small files, so the shared library is optimised as a whole. The objects also
# hold plain code, which the many test programs link in no time.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT MUSTER_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  # Vectorising only pairs up pointer stores here, which then stall the loads that follow.
  target_compile_options(muster_objects PRIVATE -flto -ffat-lto-objects -fno-plt
                                                -fno-semantic-interposition -fno-tree-vectorize)
  target_link_options(muster PRIVATE -flto=auto)
  target_link_options(muster_internal INTERFACE -fno-lto)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # GCC's defaults here are a function call for each thread-local, and `rep stos` for small structs.
    target_compile_options(muster_objects PRIVATE -mtls-dialect=gnu2 -mstringop-strategy=libcall)
  endif()
endif()

if(MUSTER_WITH_GRPC)
  add_subdirectory(grpc)
endif()
