file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_cpu STATIC ${sources})
target_link_libraries(onnxrule_cpu PUBLIC onnxrule_emit)
onnxrule_use_mlir(onnxrule_cpu)
