add_library(onnxrule_gpu STATIC Kernels.cpp)
target_link_libraries(onnxrule_gpu PUBLIC onnxrule_emit)
onnxrule_use_mlir(onnxrule_gpu)
