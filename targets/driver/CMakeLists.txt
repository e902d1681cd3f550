# An assembly file that lists the carried files as Carried.cpp reads them.
get_property(names GLOBAL PROPERTY ONNXRULE_CARRIED_NAMES)
get_property(files GLOBAL PROPERTY ONNXRULE_CARRIED_FILES)
get_property(makers GLOBAL PROPERTY ONNXRULE_CARRIED_TARGETS)
set(assembly ".section .data.rel.ro\n.balign 8\n.globl onnxrule_carried\nonnxrule_carried:\n")
foreach(name file IN ZIP_LISTS names files)
  string(APPEND assembly ".quad 1f, 2f, 3f\n.pushsection .rodata\n1: .asciz \"${name}\"\n2: .incbin \"${file}\"\n3:\n.popsection\n")
endforeach()
file(CONFIGURE OUTPUT CarriedFiles.s CONTENT "${assembly}.quad 0\n" @ONLY)
list(REMOVE_ITEM makers "")
add_custom_command(OUTPUT CarriedFiles.o
  COMMAND "${CMAKE_C_COMPILER}" -c -Wa,--noexecstack CarriedFiles.s -o CarriedFiles.o
  DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/CarriedFiles.s" ${files} ${makers} VERBATIM)

find_package(LLD REQUIRED CONFIG HINTS "${LLVM_DIR}/../lld")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnx-compile ${sources} CarriedFiles.o)
set_source_files_properties(CommandLine.cpp PROPERTIES COMPILE_DEFINITIONS ONNXRULE_VERSION="${PROJECT_VERSION}")
onnxrule_use_mlir(onnx-compile)
target_link_libraries(onnx-compile PRIVATE onnxrule_import onnxrule_graph onnxrule_cpu lldELF lldCommon)
