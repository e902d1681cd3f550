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

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnx-compile ${sources} CarriedFiles.o)
set_source_files_properties(CommandLine.cpp PROPERTIES COMPILE_DEFINITIONS ONNXRULE_VERSION="${PROJECT_VERSION}")
onnxrule_use_mlir(onnx-compile)
target_link_libraries(onnx-compile PRIVATE onnxrule_import onnxrule_graph onnxrule_cpu onnxrule_spirv onnxrule_rocm)

# Loading LLVM and MLIR as shared libraries would take half of a small model's compile time. The linker takes only what
# is needed from these archives. Debian's refer to Polly, which they lack, and which only link-time optimisation calls.
file(GLOB archives "${LLVM_LIBRARY_DIR}/libMLIR*.a" "${LLVM_LIBRARY_DIR}/libLLVM*.a")
find_library(LLD_ELF lldELF HINTS "${LLVM_LIBRARY_DIR}" REQUIRED)
find_library(LLD_COMMON lldCommon HINTS "${LLVM_LIBRARY_DIR}" REQUIRED)
target_link_libraries(onnx-compile PRIVATE "${LLD_ELF}" "${LLD_COMMON}" ${archives} z libzstd.a)
# glibc's allocator takes a quarter of a large model's compile, and slows down as freed nodes leave gaps in the heap.
target_link_libraries(onnx-compile PRIVATE libtcmalloc_minimal.a)
# The Python package's cache tells compilers apart by their build ID.
target_link_options(onnx-compile PRIVATE LINKER:--build-id=fast)
target_link_options(onnx-compile PRIVATE -no-pie LINKER:--gc-sections LINKER:--defsym=_Z18getPollyPluginInfov=0)
