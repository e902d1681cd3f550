file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_gpu STATIC ${sources})
target_link_libraries(onnxrule_gpu PUBLIC onnxrule_cpu)
onnxrule_use_mlir(onnxrule_gpu)
