# An onnx-opt that also knows renamed copies of some operators. They have no ODS records, as a user's rules have none.
get_property(rules GLOBAL PROPERTY ONNXRULE_RULE_FILES)
add_custom_command(OUTPUT generated/copies.cpp
  COMMAND "${Python3_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/copy_rules.py" $<TARGET_FILE:onnxgen> ${rules}
  DEPENDS copy_rules.py onnxgen ${rules} COMMENT "Copying rules under new names" VERBATIM)
add_executable(onnx-opt-with-copies Main.cpp generated/copies.cpp)
set_source_files_properties(generated/copies.cpp PROPERTIES COMPILE_OPTIONS "-O0;-Wno-unused")
target_link_libraries(onnx-opt-with-copies PRIVATE onnxrule_opt)
