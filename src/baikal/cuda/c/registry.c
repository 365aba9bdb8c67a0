// The modules, kernels and variables that nvcc's start-up code registers. The driver hears of each at its first use.
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum { WRAPPER_MAGIC = 0x466243B1, LINKED_WRAPPER = 2 };

typedef struct {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} Container;

typedef struct {
    uint32_t magic, version;
    const Container *container;
    const Container *const *objects;  // after device linking; ends with a null
} Wrapper;

typedef struct Symbol Symbol;

// In both, what follows `epoch` is from the driver, and holds only in that epoch.
typedef struct {
    const Wrapper *wrapper;
    Symbol *symbols;
    unsigned epoch;
    uint64_t handle;
} Module;

struct Symbol {
    const void *host;
    const char *name;
    SymbolKind kind;
    Module *module;
    Symbol *next;
    unsigned epoch;
    Function function;
    void *address;
    size_t size;
};

static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;
static void *by_host;

static int compare(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const Symbol *)left)->host, b = (uintptr_t)((const Symbol *)right)->host;
    return (a > b) - (a < b);
}

static Symbol *find(const void *host) {
    Symbol **found = tfind(&(Symbol){.host = host}, &by_host, compare);
    return found ? *found : NULL;
}

static size_t size_of(const Container *container) { return container->header_size + container->size; }

static cudaError_t load(Module *module) {
    if (module->epoch == context_epoch()) return cudaSuccess;
    const Wrapper *wrapper = module->wrapper;
    REQUIRE(wrapper->magic == WRAPPER_MAGIC, cudaErrorInvalidKernelImage);
    const Container *const alone[] = {wrapper->container, NULL};
    const Container *const *containers = wrapper->version == LINKED_WRAPPER ? wrapper->objects : alone;

    size_t size = 0;
    for (size_t n = 0; containers[n]; n++) size += size_of(containers[n]);
    char *joined = malloc(size), *end = joined;
    REQUIRE(joined, cudaErrorMemoryAllocation);
    for (size_t n = 0; containers[n]; n++) end = mempcpy(end, containers[n], size_of(containers[n]));
    cudaError_t status = driver_load_module((Bytes){joined, size}, &module->handle);
    free(joined);
    if (!status) module->epoch = context_epoch();
    return status;
}

static cudaError_t resolve(Symbol *symbol) {
    if (symbol->epoch == context_epoch()) return cudaSuccess;
    TRY(load(symbol->module));
    uint64_t module = symbol->module->handle;
    Bytes name = {symbol->name, strlen(symbol->name)}, places;
    if (symbol->kind == FUNCTION) {
        Function function = {0};
        TRY(driver_find_function(module, name, symbol->host, &function.handle, &function.parameter_bytes, &places));
        function.places = places.data;
        function.parameter_count = places.size / sizeof *function.places;
        free((void *)symbol->function.places);
        symbol->function = function;
    } else {
        TRY(driver_find_variable(module, name, &symbol->address, &symbol->size));
    }
    symbol->epoch = context_epoch();
    return cudaSuccess;
}

void **register_module(const void *wrapper) {
    Module *module = calloc(1, sizeof *module);
    if (!module) abort();
    module->wrapper = wrapper;
    return (void **)module;
}

// A template's kernel may be registered by several modules. The first serves.
void register_symbol(void **handle, const void *host, const char *name, SymbolKind kind) {
    HOLD(registry);
    Module *module = (Module *)handle;
    Symbol *symbol = malloc(sizeof *symbol);
    if (!symbol) abort();
    *symbol = (Symbol){.host = host, .name = name, .kind = kind, .module = module, .next = module->symbols};
    module->symbols = symbol;
    if (kind != MANAGED_VARIABLE) tsearch(symbol, &by_host, compare);
}

void unregister_module(void **handle) {
    HOLD(registry);
    Module *module = (Module *)handle;
    if (module->epoch == context_epoch() && connected()) driver_unload_module(module->handle);
    for (Symbol *symbol = module->symbols, *next; symbol; symbol = next) {
        next = symbol->next;
        if (find(symbol->host) == symbol) tdelete(symbol, &by_host, compare);
        free((void *)symbol->function.places);
        free(symbol);
    }
    free(module);
}

// A managed variable is registered by the address of a pointer, through which host code then reaches it.
cudaError_t map_managed_variables(void **handle) {
    HOLD(registry);
    for (Symbol *symbol = ((Module *)handle)->symbols; symbol; symbol = symbol->next) {
        if (symbol->kind != MANAGED_VARIABLE || symbol->host == symbol->address) continue;
        TRY(resolve(symbol));
        TRY(map_memory(symbol->address, symbol->address, symbol->size));
        *(void **)symbol->host = symbol->address;
        symbol->host = symbol->address;
        tsearch(symbol, &by_host, compare);
    }
    return cudaSuccess;
}

static cudaError_t find_kernel(const void *host, Symbol **symbol) {
    REQUIRE(host, cudaErrorInvalidDeviceFunction);
    *symbol = find(host);
    return *symbol && (*symbol)->kind == FUNCTION ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t find_function(const void *host, Function *function) {
    HOLD(registry);
    Symbol *symbol;
    TRY(find_kernel(host, &symbol));
    TRY(resolve(symbol));
    return GIVE(function, symbol->function);
}

cudaError_t function_name(const void *host, const char **name) {
    HOLD(registry);
    Symbol *symbol;
    TRY(find_kernel(host, &symbol));
    return GIVE(name, symbol->name);
}

void accept_shape(const void *host, Shape shape) {
    HOLD(registry);
    Symbol *symbol = find(host);
    if (symbol) symbol->function.accepted = shape;
}

cudaError_t find_variable(const void *host, void **address, size_t *size) {
    HOLD(registry);
    Symbol *symbol = find(host);
    REQUIRE(symbol && symbol->kind != FUNCTION, cudaErrorInvalidSymbol);
    TRY(resolve(symbol));
    TRY(GIVE(address, symbol->address));
    return GIVE(size, symbol->size);
}
