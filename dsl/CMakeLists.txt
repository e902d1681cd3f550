find_package(pegtl 3 REQUIRED CONFIG)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_dsl STATIC ${sources})
target_link_libraries(onnxrule_dsl PRIVATE taocpp::pegtl)
