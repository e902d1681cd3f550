file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_stage STATIC ${sources})
# For containers alone. The headers, which a user's rules are built against, need nothing of LLVM.
target_link_libraries(onnxrule_stage PRIVATE onnxrule_llvm)
