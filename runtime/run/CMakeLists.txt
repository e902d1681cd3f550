add_library(onnxrule_loader STATIC LoadedModel.cpp)
target_link_libraries(onnxrule_loader PUBLIC ${CMAKE_DL_LIBS})
set_target_properties(onnxrule_loader PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

add_executable(onnx-run Main.cpp Npy.cpp Profile.cpp TestData.cpp Timing.cpp Values.cpp)
target_link_libraries(onnx-run PRIVATE onnxrule_loader)
target_compile_definitions(onnx-run PRIVATE ONNXRULE_VERSION="${PROJECT_VERSION}")
