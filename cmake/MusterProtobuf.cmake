# muster_protobuf(TARGET FILES file... [IMPORT_DIRS folder...])
#
# Compiles .proto files into a target. Each is named as an `import` would name it: relative to one
# of IMPORT_DIRS (by default the current source folder), or to where protobuf keeps its own, such
# as google/protobuf/empty.proto. Imported files must be compiled too, here or in a library.
#
# For a/b.proto the target, and whatever links to it, can include protoc-c's "a/b.pb-c.h", or
# "a/b.schema.h", which adds `const muster_schema a_b_schema`.

cmake_policy(VERSION 3.21)

# The build runs this file as a script, to turn STEM.pb into STEM.schema.c and STEM.schema.h.
if(CMAKE_SCRIPT_MODE_FILE)
  string(MAKE_C_IDENTIFIER "${NAME}_schema" symbol)
  string(TOUPPER "${symbol}_H" guard)
  file(READ "${STEM}.pb" bytes HEX)
  string(REPEAT "." 32 line)
  string(REGEX REPLACE "(${line})" "\\1\n" bytes "${bytes}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
  file(WRITE "${STEM}.schema.h"
       "/* Generated from ${NAME}.proto. */\n#ifndef ${guard}\n#define ${guard}\n\n"
       "#include <muster/service.h>\n\n#include \"${NAME}.pb-c.h\"\n\n"
       "PROTOBUF_C__BEGIN_DECLS\nextern const muster_schema ${symbol};\nPROTOBUF_C__END_DECLS\n\n"
       "#endif\n")
  file(WRITE "${STEM}.schema.c"
       "/* Generated from ${NAME}.proto. */\n#include \"${NAME}.schema.h\"\n\n"
       "static const unsigned char bytes[] = {\n${bytes}\n};\n\n"
       "const muster_schema ${symbol} = {.bytes = bytes, .size = sizeof bytes};\n")
  return()
endif()

function(muster_protobuf target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FILES;IMPORT_DIRS")
  if(NOT arg_FILES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: muster_protobuf(TARGET FILES file... [IMPORT_DIRS folder...])")
  endif()
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "muster_protobuf() generates C: add C to the project's LANGUAGES")
  endif()
  if(NOT TARGET PkgConfig::MUSTER_PROTOBUF_C)
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(MUSTER_PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
  endif()
  find_program(PROTOC_C protoc-c REQUIRED)
  find_path(MUSTER_PROTOBUF_IMPORT_DIR google/protobuf/empty.proto)

  if(NOT arg_IMPORT_DIRS)
    set(arg_IMPORT_DIRS "${CMAKE_CURRENT_SOURCE_DIR}")
  endif()
  if(MUSTER_PROTOBUF_IMPORT_DIR)
    list(APPEND arg_IMPORT_DIRS "${MUSTER_PROTOBUF_IMPORT_DIR}")
  endif()
  set(folders)
  foreach(folder IN LISTS arg_IMPORT_DIRS)
    get_filename_component(folder "${folder}" ABSOLUTE)
    list(APPEND folders "${folder}")
  endforeach()
  list(TRANSFORM folders PREPEND --proto_path= OUTPUT_VARIABLE paths)

  set(output "${CMAKE_CURRENT_BINARY_DIR}/${target}.protobuf")
  file(MAKE_DIRECTORY "${output}")
  set(generated)
  foreach(file IN LISTS arg_FILES)
    _muster_protobuf_locate("${file}" "${folders}" source name)
    set(stem "${output}/${name}")
    cmake_path(GET stem PARENT_PATH parent)
    set(files "${stem}.pb-c.c" "${stem}.pb-c.h" "${stem}.schema.c" "${stem}.schema.h")
    add_custom_command(
      OUTPUT ${files} "${stem}.pb"
      COMMAND "${CMAKE_COMMAND}" -E make_directory "${parent}"
      COMMAND "${PROTOC_C}" ${paths} "--c_out=${output}" "--descriptor_set_out=${stem}.pb"
              --include_imports "--dependency_out=${stem}.d" "${source}"
      COMMAND "${CMAKE_COMMAND}" "-DNAME=${name}" "-DSTEM=${stem}"
              -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      DEPENDS "${source}" "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      DEPFILE "${stem}.d"
      COMMENT "Generating C for ${name}.proto"
      VERBATIM)
    list(APPEND generated ${files})
  endforeach()

  # A target of its own lets the files be generated from any folder, and without compiling.
  string(MD5 tag "${generated}")
  string(SUBSTRING ${tag} 0 8 tag)
  add_custom_target(${target}_protobuf_${tag} DEPENDS ${generated})
  add_dependencies(${target} ${target}_protobuf_${tag})
  if(TARGET muster_generated)
    add_dependencies(muster_generated ${target}_protobuf_${tag})
  endif()

  target_sources(${target} PRIVATE ${generated})
  target_include_directories(${target} SYSTEM PUBLIC "$<BUILD_INTERFACE:${output}>")
  target_include_directories(${target} PUBLIC
    "$<BUILD_INTERFACE:$<TARGET_PROPERTY:muster::muster,INTERFACE_INCLUDE_DIRECTORIES>>")
  # target_link_libraries() would bind the caller to one of its two signatures.
  foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
    set_property(TARGET ${target} APPEND PROPERTY ${property} PkgConfig::MUSTER_PROTOBUF_C)
  endforeach()
endfunction()

# Gives a file's path, and its name within the first folder that holds it, less ".proto".
function(_muster_protobuf_locate file folders source_variable name_variable)
  foreach(folder IN LISTS folders)
    foreach(base "${folder}" "${CMAKE_CURRENT_SOURCE_DIR}")
      get_filename_component(source "${file}" ABSOLUTE BASE_DIR "${base}")
      file(RELATIVE_PATH name "${folder}" "${source}")
      if(EXISTS "${source}" AND NOT name MATCHES "^\\.\\./" AND name MATCHES "^(.+)\\.proto$")
        set(${source_variable} "${source}" PARENT_SCOPE)
        set(${name_variable} "${CMAKE_MATCH_1}" PARENT_SCOPE)
        return()
      endif()
    endforeach()
  endforeach()
  list(JOIN folders ", " folders)
  message(FATAL_ERROR "muster_protobuf(): ${file} is not a .proto file under ${folders}; add its "
                      "folder to IMPORT_DIRS (google/protobuf/ comes with libprotobuf-dev)")
endfunction()
