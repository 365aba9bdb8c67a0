// Modules and libraries that a program loads itself, and the linker. The two differ only in how long they last: a
// module ends with its context. A kernel's handle serves as `CUkernel`, as `CUfunction` and as the runtime's pointer.
#pragma once

#include "runtime.h"

typedef struct Module Module;
typedef struct Link Link;

// JIT options, numbered as `CUjit_option`.
typedef struct {
    unsigned count;
    const int *names;
    void **values;
} Options;
#define OPTIONS(count, names, values) ((Options){count, (const int *)(names), values})
#define NO_OPTIONS ((Options){0})

// registry.c
// `image` is allocated, and becomes the module's. `name` is what messages call it, unless it is empty.
cudaError_t add_module(Module **module, Bytes image, const char *name, unsigned max_registers, bool is_library,
                       bool lazily);
cudaError_t unload_module(Module *module, bool is_library);
cudaError_t check_module(Module *module);
cudaError_t module_kernel(Module *module, const char *name, const void **kernel);
cudaError_t module_kernels(Module *module, const void **kernels, unsigned room, unsigned *count);
cudaError_t module_variable(Module *module, const char *name, bool only_managed, void **address, size_t *size);
cudaError_t module_of(const void *kernel, Module **module);

// images.c
Bytes copy_image(const void *image);  // its data is null if there is no memory
cudaError_t load_image(Module **module, const void *image, Options options, bool is_library);
cudaError_t load_file(Module **module, const char *path, Options options, bool is_library);
cudaError_t create_link(Link **link, Options options);
cudaError_t link_data(Link *link, int type, Bytes data, const char *name, Options options);
cudaError_t link_file(Link *link, int type, const char *path, Options options);
cudaError_t complete_link(Link *link, void **image, size_t *size);
cudaError_t destroy_link(Link *link);
