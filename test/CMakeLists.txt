find_package(Python3 REQUIRED COMPONENTS Interpreter)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
configure_file(rules/lit.site.cfg.py.in rules/lit.site.cfg.py @ONLY)
add_subdirectory(fuzz)
add_subdirectory(rocm/emulator)

add_custom_target(check-lit
  COMMAND "${Python3_EXECUTABLE}" -c "from lit.main import main$<SEMICOLON> main()" -sv "${CMAKE_CURRENT_BINARY_DIR}"
  USES_TERMINAL VERBATIM)
foreach(tool IN ITEMS onnxgen onnx-compile onnx-opt onnxrule_python)
  if(TARGET ${tool})
    add_dependencies(check-lit ${tool})
  endif()
endforeach()
