file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_spirv STATIC ${sources})
target_link_libraries(onnxrule_spirv PUBLIC onnxrule_gpu)
onnxrule_use_mlir(onnxrule_spirv)
