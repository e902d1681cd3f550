add_executable(onnx-opt Main.cpp)
onnxrule_use_mlir(onnx-opt)
target_link_libraries(onnx-opt PRIVATE onnxrule_graph onnxrule_kernels onnxrule_cpu MLIR LLVM)
