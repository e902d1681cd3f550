file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_kernels STATIC ${sources})
target_link_libraries(onnxrule_kernels PUBLIC onnxrule_stage onnxrule_llvm)
