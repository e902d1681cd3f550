file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_rocm STATIC ${sources})
target_link_libraries(onnxrule_rocm PUBLIC onnxrule_gpu)
onnxrule_use_mlir(onnxrule_rocm)
