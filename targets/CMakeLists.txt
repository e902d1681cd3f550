foreach(folder IN ITEMS graph import kernels emit cpu gpu spirv rocm driver opt)
  add_subdirectory(${folder})
endforeach()
