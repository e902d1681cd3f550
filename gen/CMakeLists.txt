file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnxgen ${sources})
target_link_libraries(onnxgen PRIVATE onnxrule_dsl onnxrule_llvm)
# Static, so that an installed onnxgen needs no LLVM.
target_link_libraries(onnxgen PRIVATE "${LLVM_LIBRARY_DIR}/libLLVMSupport.a" "${LLVM_LIBRARY_DIR}/libLLVMDemangle.a")

# Makes the static library `name`, which defines rules::registerAll, from the rule files given as absolute paths.
# The target `name`_sources generates its code, and `name`_ods lists the TableGen files for the caller.
function(onnxrule_add_rules name)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  set(cpp "${folder}/register-all.cpp")
  set(ods "")
  set(paths "")
  foreach(file IN LISTS ARGN)
    file(RELATIVE_PATH path "${PROJECT_SOURCE_DIR}" "${file}")
    list(APPEND paths "${path}")
    cmake_path(REMOVE_EXTENSION path LAST_ONLY)
    string(MAKE_C_IDENTIFIER "${path}" stem)
    list(APPEND cpp "${folder}/${stem}.cpp")
    list(APPEND ods "${folder}/${stem}.td")
  endforeach()
  add_custom_command(OUTPUT ${cpp} ${ods} "${folder}/operators.md" COMMAND onnxgen emit "${folder}" ${paths}
    DEPENDS onnxgen ${ARGN} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" COMMENT "Generating ${name}" VERBATIM)
  add_custom_target(${name}_sources DEPENDS ${cpp} ${ods})

  add_library(${name} STATIC ${cpp})
  add_dependencies(${name} ${name}_sources)
  target_link_libraries(${name} PUBLIC onnxrule_stage)
  # A rule's time goes to the library that it calls, so optimizing it would only slow the build.
  target_compile_options(${name} PRIVATE -O0 -Wno-unused)
  set(${name}_ods "${ods}" PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE rules CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/rules/*.onnxrule")
onnxrule_add_rules(onnxrule_rules ${rules})
add_custom_target(onnxrule_generated)
add_dependencies(onnxrule_generated onnxrule_rules_sources)
set_property(GLOBAL PROPERTY ONNXRULE_RULE_FILES ${rules})
set_property(GLOBAL PROPERTY ONNXRULE_ODS_FILES ${onnxrule_rules_ods})
