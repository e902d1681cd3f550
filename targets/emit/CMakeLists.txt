file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_emit STATIC ${sources})
target_link_libraries(onnxrule_emit PUBLIC onnxrule_kernels)
onnxrule_use_mlir(onnxrule_emit)
