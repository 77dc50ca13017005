# muster_archive(TARGET object_library...): a static library that shows only what the shared one
# exports, and is built only on demand.
#
# The objects are linked into one, whose hidden symbols then become local, so none can clash with a
# program's. It holds machine code alone: what link-time optimisation leaves in an object suits only
# one release of one compiler.

function(muster_archive target)
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_C_FLAGS}")
  if(CMAKE_C_COMPILER_TARGET)
    list(APPEND flags --target=${CMAKE_C_COMPILER_TARGET})
  endif()
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  if(CMAKE_INTERPROCEDURAL_OPTIMIZATION OR CMAKE_INTERPROCEDURAL_OPTIMIZATION_${type}
     OR "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${type}}" MATCHES -flto)
    # Unlike Muster's own flags, the user's may leave an object with no machine code yet.
    list(APPEND flags -flto)
    if(CMAKE_C_COMPILER_ID STREQUAL GNU)
      list(APPEND flags -flinker-output=nolto-rel)
    endif()
  else()
    list(APPEND flags -fno-lto)
  endif()

  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  set(merged ${CMAKE_CURRENT_BINARY_DIR}/${target}.o)
  add_custom_command(
    OUTPUT ${merged}
    COMMAND ${CMAKE_C_COMPILER} ${flags} -r -nostdlib -o ${merged} ${objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden --remove-section=.gnu.lto_*
            --remove-section=.gnu.debuglto_* ${merged}
    DEPENDS ${ARGN} ${objects}
    COMMENT "Merging the objects of ${target}"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target} STATIC EXCLUDE_FROM_ALL ${merged})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
endfunction()
