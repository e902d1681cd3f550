file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnxgen ${sources})
target_link_libraries(onnxgen PRIVATE onnxrule_dsl)
