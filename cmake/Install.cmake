# What `cmake --install` copies. Everything finds the rest by a relative path, so the prefix can be
# chosen late, and moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME muster) # and each module is a component of its own
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/muster)
set(static_needs "libuv libsodium libprotobuf-c")
get_property(modules GLOBAL PROPERTY MUSTER_MODULES)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(muster_static PROPERTIES EXCLUDE_FROM_ALL OFF)
set_property(TARGET muster_cli APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
foreach(module ${modules})
  set_property(TARGET ${module} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
endforeach()
# A dependency outside the system's folders, such as conda's gRPC, must still be found.
set_target_properties(muster muster_cli ${modules} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS muster EXPORT muster INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS muster_static EXPORT muster-static INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS muster_cli)
foreach(module ${modules})
  string(REPLACE _ - component ${module})
  install(TARGETS ${module} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT ${component})
endforeach()
install(DIRECTORY include/muster TYPE INCLUDE)
install(DIRECTORY proto/ DESTINATION ${CMAKE_INSTALL_DATADIR}/muster/proto
        FILES_MATCHING PATTERN *.proto)

foreach(export muster muster-static)
  install(EXPORT ${export} NAMESPACE muster:: FILE ${export}-targets.cmake
          DESTINATION ${package_folder})
endforeach()
file(RELATIVE_PATH package_to_proto ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/muster
     ${CMAKE_INSTALL_FULL_DATADIR}/muster/proto)
configure_package_config_file(cmake/muster-config.cmake.in muster-config.cmake
                              INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(muster-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/muster-config.cmake
              ${PROJECT_BINARY_DIR}/muster-config-version.cmake cmake/MusterProtobuf.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(file muster.pc muster-static.pc)
  configure_file(cmake/${file}.in ${file} @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
