# The emitters, which the compiler also uses for plug-ins. Whatever links them brings LLVM's Support library.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_gen STATIC ${sources})
target_link_libraries(onnxrule_gen PUBLIC onnxrule_dsl onnxrule_llvm)

file(GLOB sources CONFIGURE_DEPENDS tool/*.cpp lsp/*.cpp)
add_executable(onnxgen ${sources})
# Static, so that an installed onnxgen needs no LLVM.
foreach(part IN ITEMS SupportLSP Support Demangle)
  target_link_libraries(onnxgen PRIVATE onnxrule_gen "${LLVM_LIBRARY_DIR}/libLLVM${part}.a")
endforeach()

file(GLOB_RECURSE rules CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/rules/*.onnxrule")
set(folder "${CMAKE_CURRENT_BINARY_DIR}/onnxrule_rules")
set(cpp "${folder}/register-all.cpp")
set(ods "")
foreach(path IN LISTS rules)
  cmake_path(REMOVE_EXTENSION path LAST_ONLY)
  string(MAKE_C_IDENTIFIER "${path}" stem)
  list(APPEND cpp "${folder}/${stem}.cpp")
  list(APPEND ods "${folder}/${stem}.td")
endforeach()
set_property(GLOBAL PROPERTY ONNXRULE_ODS_FILES ${ods})

# Beside the programs go copies of the rules as they were built in, and of what plug-ins and editors need.
set(shared "${PROJECT_BINARY_DIR}/share/onnxrule")
list(TRANSFORM rules PREPEND "${PROJECT_SOURCE_DIR}/")
set(headers DType.h Value.h Descriptor.h Rule.h)
list(TRANSFORM headers PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/stage/")
set(grammar "${CMAKE_CURRENT_SOURCE_DIR}/lsp/onnxrule.tmLanguage.json")
add_custom_command(OUTPUT ${cpp} ${ods} "${folder}/operators.md"
  COMMAND onnxgen emit "${folder}" rules
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${shared}/rules"
  COMMAND "${CMAKE_COMMAND}" -E copy_directory rules "${shared}/rules"
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${shared}/include/gen/stage"
  COMMAND "${CMAKE_COMMAND}" -E copy ${headers} "${shared}/include/gen/stage"
  COMMAND "${CMAKE_COMMAND}" -E copy "${grammar}" "${shared}"
  COMMAND "${CMAKE_COMMAND}" -E true ${rules} # so that removing a file runs this again
  DEPENDS onnxgen ${rules} ${headers} "${grammar}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" COMMENT "Generating code from the rules" VERBATIM)
add_custom_target(onnxrule_generated DEPENDS ${cpp} ${ods})

add_library(onnxrule_rules STATIC ${cpp})
add_dependencies(onnxrule_rules onnxrule_generated)
target_link_libraries(onnxrule_rules PUBLIC onnxrule_stage)
# A rule's time goes to the library that it calls, so optimizing it would only slow the build.
target_compile_options(onnxrule_rules PRIVATE -O0 -Wno-unused)
# What plug-ins call: the library of staged values, and the built-in rules' functions.
foreach(prefix IN ITEMS _ZN8onnxrule5stage _ZNK8onnxrule5stage _ZN8onnxrule5rules2fn)
  target_link_options(onnxrule_rules INTERFACE "LINKER:--undefined-glob=${prefix}*,--export-dynamic-symbol=${prefix}*")
endforeach()
