# The ways in which Makefiles usually find CUDA.
CUDA_PATH ?= /usr/local/cuda
CUDA_HOME ?= /usr/local/cuda
NVCC := $(CUDA_PATH)/bin/nvcc
GENCODE := -gencode arch=compute_80,code=sm_80

all: separable shared archive

%.o: %.cu
	$(NVCC) $(GENCODE) -dc $< -o $@

separable: main.o part.o
	$(NVCC) $(GENCODE) $(LDFLAGS) $^ -o $@

shared: query.c
	g++ -xc -I$(CUDA_HOME)/include $< -o $@ -L$(CUDA_HOME)/lib64 -lcudart

archive: query.c
	g++ -xc -I$(CUDA_HOME)/include $< -xnone -o $@ $(CUDA_HOME)/lib64/libcudart_static.a
