file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_stage STATIC ${sources})
