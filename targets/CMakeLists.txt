foreach(folder IN ITEMS graph import kernels emit cpu gpu spirv driver opt)
  add_subdirectory(${folder})
endforeach()
