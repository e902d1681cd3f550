# Stands in for HIP's library, under the first name that a model looks for. It is never installed.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_emulator SHARED ${sources})
set_target_properties(onnxrule_emulator PROPERTIES
  OUTPUT_NAME amdhip64 SOVERSION 7 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/emulator"
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(onnxrule_emulator PRIVATE -O3 -march=native -ffp-contract=off -fno-math-errno)

# A private copy of LLVM's disassembler, since a Vulkan driver in the same process may bring another LLVM.
file(GLOB archives "${LLVM_LIBRARY_DIR}/libLLVM*.a")
target_link_libraries(onnxrule_emulator PRIVATE onnxrule_llvm ${archives} z zstd)
target_link_options(onnxrule_emulator PRIVATE LINKER:--exclude-libs=ALL LINKER:--gc-sections LINKER:--no-undefined)
