# Names all the missing packages at once, where CMake would stop at the first file that it cannot find.
# Whoever gives MLIR_DIR has arranged a toolchain of their own.
if(DEFINED MLIR_DIR)
  return()
endif()
block()
  file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/build-packages.txt" lines REGEX "^[^#]")
  foreach(line IN LISTS lines)
    string(REGEX MATCH "(.+) (.+)" _ "${line}")
    file(GLOB found "${CMAKE_SYSROOT}/usr/${CMAKE_MATCH_2}")
    if(NOT found)
      string(APPEND missing " ${CMAKE_MATCH_1}")
    endif()
  endforeach()
  if(missing)
    message(FATAL_ERROR "Building onnxrule needs packages that are not installed. On Debian 12, run:\n"
                        "  sudo apt-get install${missing}\n")
  endif()
endblock()
