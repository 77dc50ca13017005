# What `cmake --install` copies in place of Install.cmake when python/packaging builds a wheel: the
# tree that becomes the archive.
#
# The command is the C program itself, so it starts at once and gets its own signals. No relative
# path leads from it to the package under every version of Python, so each has a copy of the library.

set(data muster-${PROJECT_VERSION}.data)
get_property(modules GLOBAL PROPERTY MUSTER_MODULES)

set_property(TARGET muster PROPERTY VERSION) # a wheel holds no links, so the file is libmuster.so.0
set_property(TARGET muster_python PROPERTY INSTALL_RPATH "$ORIGIN/lib")
# `pip install --target` drops the prefix's lib/, but puts the package beside bin/.
set_property(TARGET muster_cli PROPERTY INSTALL_RPATH "$ORIGIN/../lib/muster" "$ORIGIN/../muster/lib")
set_target_properties(muster muster_cli ${modules} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(DIRECTORY python/muster DESTINATION . PATTERN __pycache__ EXCLUDE)
install(TARGETS muster_python DESTINATION muster)
install(TARGETS muster_cli DESTINATION ${data}/scripts)
foreach(folder muster/lib ${data}/data/lib/muster)
  install(TARGETS muster ${modules} LIBRARY DESTINATION ${folder} NAMELINK_SKIP)
endforeach()
