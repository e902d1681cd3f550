# What find_package(onnxrule) gives: onnxrule::onnx-compile, onnxrule::onnx-run, onnxrule::onnxgen and one function.
include("${CMAKE_CURRENT_LIST_DIR}/onnxruleTargets.cmake")
cmake_policy(VERSION 4.4)

# onnxrule_add_model(NAME MODEL [STATIC] [OPTIONS OPTION...])
#
# Compiles the ONNX file MODEL as a step of the build, with onnx-compile's OPTIONS. A target that links NAME can include
# NAME.h, whose functions start with NAME.
function(onnxrule_add_model name model)
  cmake_parse_arguments(PARSE_ARGV 2 arg STATIC "" OPTIONS)
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "onnxrule_add_model does not take ${arg_UNPARSED_ARGUMENTS}: put options after OPTIONS")
  endif()
  cmake_path(ABSOLUTE_PATH model)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.model")
  file(MAKE_DIRECTORY "${folder}")

  if(arg_STATIC)
    set(library "${folder}/lib${name}.a")
    add_library(${name} STATIC IMPORTED GLOBAL)
    target_link_libraries(${name} INTERFACE m)
  else()
    set(library "${folder}/lib${name}.so")
    add_library(${name} SHARED IMPORTED GLOBAL)
  endif()
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${library}" IMPORTED_NO_SONAME ON)
  target_include_directories(${name} INTERFACE "${folder}")

  string(MAKE_C_IDENTIFIER "${name}" prefix)
  add_custom_command(OUTPUT "${library}" "${folder}/${name}.h"
    COMMAND onnxrule::onnx-compile "${model}" -o "${library}" --header "${folder}/${name}.h" --prefix "${prefix}"
            --depfile "${library}.d" --quiet ${arg_OPTIONS}
    DEPENDS "${model}" onnxrule::onnx-compile DEPFILE "${library}.d" COMMENT "Compiling model ${name}" VERBATIM)
  add_custom_target(${name}_compiled DEPENDS "${library}")
  add_dependencies(${name} ${name}_compiled)
endfunction()
