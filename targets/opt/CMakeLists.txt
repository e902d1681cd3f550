add_library(onnxrule_opt STATIC Opt.cpp)
onnxrule_use_mlir(onnxrule_opt)
target_link_libraries(onnxrule_opt PUBLIC MLIR LLVM)
target_link_libraries(onnxrule_opt PUBLIC onnxrule_graph onnxrule_kernels onnxrule_cpu)

add_executable(onnx-opt Main.cpp)
target_link_libraries(onnx-opt PRIVATE onnxrule_opt)
