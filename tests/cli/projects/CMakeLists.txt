# The ways in which CMake projects usually find CUDA.
cmake_minimum_required(VERSION 3.18)
project(show C CXX CUDA)
find_package(CUDAToolkit REQUIRED)

add_executable(separable main.cu part.cu)
set_target_properties(separable PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES 80-real)
target_link_libraries(separable CUDA::cudart_static)

add_executable(shared query.c)
target_link_libraries(shared CUDA::cudart CUDA::cuda_driver)

add_executable(archive query.c)
target_link_libraries(archive CUDA::cudart_static)
