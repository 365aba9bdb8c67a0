// Modules and libraries from PTX in memory and in files, their variables, the linker, the logs of both, launches in
// each form, and what may be asked about a kernel.

#include <unistd.h>

#include <string>

#include "driver.h"

#define HEADER ".version 8.0\n.target sm_75\n.address_size 64\n"
static const char CALLER[] = HEADER R"(
.extern .func (.param .u32 result) triple(.param .u32 x);
.extern .global .u32 base;
.visible .entry add(.param .u64 out, .param .u32 step) {
    .reg .b32 r<2>;
    .reg .b64 a;
    ld.param.u32 r0, [step];
    {
        .param .u32 x;
        .param .u32 result;
        st.param.u32 [x], r0;
        call (result), triple, (x);
        ld.param.u32 r0, [result];
    }
    ld.global.u32 r1, [base];
    add.u32 r0, r0, r1;
    ld.param.u64 a, [out];
    st.u32 [a], r0;
    ret;
})";
static const char CALLEE[] = HEADER R"(
.visible .global .u32 base = 7000;
.visible .func (.param .u32 result) triple(.param .u32 x) {
    .reg .b32 r;
    ld.param.u32 r, [x];
    mul.lo.u32 r, r, 3;
    st.param.u32 [result], r;
    ret;
})";
static const char BROKEN[] = HEADER ".visible .entry broken() { mov.u32 [ ; }";
static const char MISSPELT[] = HEADER ".visible .entry misspelt() { { rett; } }";
static const char HEADER_ALONE[] = HEADER;

struct Logs {
    char information[256] = "", errors[256] = "";
    CUjit_option names[5] = {CU_JIT_WALL_TIME, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
                             CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void* values[5] = {nullptr, information, (void*)sizeof information, errors, (void*)sizeof errors};
};

struct File {
    char path[32] = "/tmp/moduleXXXXXX";
    File(const char* text) {
        FILE* file = fdopen(mkstemp(path), "w");
        fputs(text, file);
        fclose(file);
    }
    ~File() { unlink(path); }
};

static void modules() {
    CUmodule module, owner;
    CUfunction add, again, all[2];
    CUdeviceptr out = zeros(4), variable;
    size_t size;
    unsigned count, five = 5;
    Logs logs;
    TELL(cuModuleLoadData(&module, "no code at all"));
    TELL(cuModuleLoadData(&module, nullptr));
    TELL(cuModuleLoadData(nullptr, ADD));
    TELL(cuModuleLoadData(&module, CALLER));
    TELL(cuModuleLoadData(&module, MISSPELT));
    TELL(cuModuleLoadData(&module, ""));
    TELL(cuModuleLoadData(&module, HEADER_ALONE));
    TELL(cuModuleLoad(&module, "/nowhere/module.ptx"));
    TELL(cuModuleLoadDataEx(&module, BROKEN, 5, logs.names, logs.values));
    PRINT(strlen(logs.errors) > 0 && (size_t)logs.values[4] == strlen(logs.errors));
    CUjit_option unknown = CUjit_option(999);
    TELL(cuModuleLoadDataEx(&module, ADD, 1, &unknown, logs.values));

    TELL(cuModuleLoad(&module, File(ADD).path));
    TELL(cuModuleGetFunction(&add, module, "absent"));
    TELL(cuModuleGetFunction(&add, module, "offset"));
    TELL(cuModuleGetFunction(&add, module, nullptr));
    TELL(cuModuleGetFunction(&add, nullptr, "add"));
    MUST(cuModuleGetFunction(&add, module, "add"));
    MUST(cuModuleGetFunction(&again, module, "add"));
    MUST(cuFuncGetModule(&owner, add));
    MUST(cuModuleGetFunctionCount(&count, module));
    MUST(cuModuleEnumerateFunctions(all, count, module));
    PRINT(add == again && owner == module && count == 2 && (all[0] == add) != (all[1] == add));
    TELL(cuModuleGetGlobal(&variable, &size, module, "absent"));
    TELL(cuModuleGetGlobal(nullptr, nullptr, module, "offset"));
    TELL(cuModuleGetGlobal(nullptr, &size, module, "offset"));
    PRINT(size);
    MUST(cuModuleGetGlobal(&variable, nullptr, module, "offset"));
    MUST(cuMemcpyHtoD(variable, &five, size));
    TELL(cuMemFree(variable));
    MUST(launchAdd(add, out, 1));
    PRINT(wordAt(out));
    MUST(launchAdd(loadKernel(ADD, "add"), out, 1));
    PRINT(wordAt(out));
    MUST(cuModuleGetGlobal(&variable, nullptr, module, "launches"));
    PRINT(*(unsigned*)variable);
    TELL(cuModuleUnload(module));
    TELL(cuModuleUnload(nullptr));
}

static void libraries() {
    CUlibrary library, owner;
    CUkernel kernel;
    CUfunction function;
    CUmodule module;
    CUdeviceptr out = zeros(4), variable;
    const char* name;
    unsigned count;
    int value;
    TELL(cuLibraryLoadData(&library, "no code at all", nullptr, nullptr, 0, nullptr, nullptr, 0));
    TELL(cuLibraryLoadFromFile(&library, "/nowhere/module.ptx", nullptr, nullptr, 0, nullptr, nullptr, 0));
    MUST(cuLibraryLoadData(&library, std::string(ADD).c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    TELL(cuLibraryGetKernel(&kernel, library, "absent"));
    MUST(cuLibraryGetKernel(&kernel, library, "add"));
    MUST(cuLibraryGetKernelCount(&count, library));
    MUST(cuKernelGetLibrary(&owner, kernel));
    MUST(cuKernelGetName(&name, kernel));
    PRINT(count == 2 && owner == library && !strcmp(name, "add"));
    MUST(cuKernelGetFunction(&function, kernel));
    MUST(launchAdd(CUfunction(kernel), out, 1));
    MUST(launchAdd(function, out, 2));
    PRINT(wordAt(out));
    TELL(cuLibraryGetManaged(&variable, nullptr, library, "offset"));
    MUST(cuLibraryGetManaged(&variable, nullptr, library, "launches"));
    PRINT(*(unsigned*)variable);
    TELL(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1024, kernel, 0));
    MUST(cuKernelGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel, 0));
    PRINT(value);
    TELL(cuKernelGetAttribute(&value, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel, 99));
    MUST(cuLibraryGetModule(&module, library));
    TELL(cuModuleUnload(module));

    MUST(cuDevicePrimaryCtxReset(0));
    usePrimary();
    out = zeros(4);
    TELL(launchAdd(CUfunction(kernel), out, 3));
    PRINT(wordAt(out));
    MUST(cuLibraryGetGlobal(&variable, nullptr, library, "offset"));
    PRINT(wordAt(variable));
    MUST(cuKernelGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel, 0));
    PRINT(value);
    TELL(cuLibraryUnload(library));
    TELL(cuLibraryUnload(nullptr));
}

static CUresult addText(CUlinkState link, const char* text) {
    return cuLinkAddData(link, CU_JIT_INPUT_PTX, (void*)text, strlen(text) + 1, "part.ptx", 0, nullptr, nullptr);
}

static void linker() {
    CUlinkState link;
    void* image;
    size_t size;
    Logs logs, unresolved, twice;
    MUST(cuLinkCreate(5, logs.names, logs.values, &link));
    TELL(cuLinkAddFile(link, CU_JIT_INPUT_PTX, "/nowhere/module.ptx", 0, nullptr, nullptr));
    MUST(addText(link, CALLER));
    MUST(cuLinkAddFile(link, CU_JIT_INPUT_PTX, File(CALLEE).path, 0, nullptr, nullptr));
    TELL(cuLinkComplete(link, &image, &size));
    PRINT(strlen(logs.errors));
    std::vector<char> copy((char*)image, (char*)image + size);
    MUST(cuLinkDestroy(link));
    CUdeviceptr out = zeros(4);
    MUST(launchAdd(loadKernel(copy.data(), "add"), out, 11));
    PRINT(wordAt(out));

    MUST(cuLinkCreate(5, unresolved.names, unresolved.values, &link));
    MUST(addText(link, CALLER));
    TELL(cuLinkComplete(link, &image, &size));
    PRINT(strstr(unresolved.errors, "triple") || strstr(unresolved.errors, "base"));
    MUST(cuLinkDestroy(link));

    MUST(cuLinkCreate(5, twice.names, twice.values, &link));
    MUST(addText(link, CALLEE));
    PRINT(addText(link, CALLEE) || cuLinkComplete(link, &image, &size));
    PRINT(strstr(twice.errors, "triple") || strstr(twice.errors, "base"));
    MUST(cuLinkDestroy(link));

    MUST(cuLinkCreate(0, nullptr, nullptr, &link));
    TELL(addText(link, "no code at all"));
    TELL(addText(link, BROKEN));
    TELL(cuLinkAddData(link, CU_JIT_INPUT_PTX, nullptr, 0, nullptr, 0, nullptr, nullptr));
    TELL(cuLinkAddData(link, CUjitInputType(99), (void*)ADD, sizeof ADD, nullptr, 0, nullptr, nullptr));
    TELL(cuLinkAddData(link, CU_JIT_INPUT_OBJECT, (void*)ADD, sizeof ADD, nullptr, 0, nullptr, nullptr));
    MUST(cuLinkDestroy(link));
    TELL(cuLinkDestroy(nullptr));
}

static size_t wordEach(int threads) { return 4 * threads; }

static void launches() {
    CUfunction add = loadKernel(ADD, "add"), idle = loadKernel(ADD, "idle");
    struct {
        CUdeviceptr out;
        unsigned step;
        char beyond[64];
    } buffer = {zeros(4), 1};
    size_t size = 12, offset;
    void* pointers[] = {&buffer.out, &buffer.step};
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    for (size_t given : {12, 16, 64, 0}) {
        PRINT(size = given);
        TELL(cuLaunchKernel(add, 1, 1, 1, 4, 1, 1, 0, nullptr, nullptr, extra));
    }
    size = 12;
    TELL(cuLaunchKernel(add, 1, 1, 1, 4, 1, 1, 0, nullptr, pointers, extra));
    TELL(cuLaunchKernel(add, 1, 1, 1, 4, 1, 1, 0, nullptr, nullptr, nullptr));
    TELL(cuLaunchKernel(nullptr, 1, 1, 1, 4, 1, 1, 0, nullptr, pointers, nullptr));
    TELL(cuLaunchKernel(add, 0, 1, 1, 4, 1, 1, 0, nullptr, pointers, nullptr));
    TELL(cuLaunchKernel(add, 1, 1, 1, 2048, 1, 1, 0, nullptr, pointers, nullptr));
    TELL(cuLaunchKernel(add, 1, 1, 1, 4, 1, 1, 1 << 20, nullptr, pointers, nullptr));
    TELL(cuLaunchKernel(idle, 1, 1, 1, 256, 1, 1, 0, nullptr, nullptr, nullptr));
    TELL(cuLaunchKernel(idle, 1, 1, 1, 128, 1, 1, 0, nullptr, nullptr, nullptr));
    TELL(cuLaunchCooperativeKernel(add, 1, 1, 1, 4, 1, 1, 0, nullptr, pointers));
    TELL(cuLaunchCooperativeKernel(add, 1 << 20, 1, 1, 4, 1, 1, 0, nullptr, pointers));
    CUlaunchAttribute cooperative = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE};
    cooperative.value.cooperative = 1;
    CUlaunchConfig config = {1, 1, 1, 4, 1, 1, 0, nullptr, &cooperative, 1};
    TELL(cuLaunchKernelEx(&config, add, pointers, nullptr));
    TELL(cuLaunchKernelEx(nullptr, add, pointers, nullptr));
    PRINT(wordAt(buffer.out));

    int value, grid, block;
    MUST(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, idle));
    PRINT(value);
    MUST(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_PTX_VERSION, idle));
    PRINT(value);
    TELL(cuFuncGetAttribute(&value, CUfunction_attribute(99), idle));
    TELL(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_NUM_REGS, nullptr));
    TELL(cuFuncSetAttribute(add, CU_FUNC_ATTRIBUTE_NUM_REGS, 32));
    TELL(cuFuncSetAttribute(add, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 20));
    TELL(cuFuncSetCacheConfig(add, CU_FUNC_CACHE_PREFER_SHARED));
    MUST(cuFuncGetParamInfo(add, 1, &offset, &size));
    PRINT(offset * 100 + size);
    TELL(cuFuncGetParamInfo(add, 2, &offset, &size));
    TELL(cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, add, 0, 0));
    TELL(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&value, add, 32, 0, 8));
    MUST(cuOccupancyMaxPotentialBlockSize(&grid, &block, idle, wordEach, 0, 0));
    MUST(cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, idle, block, wordEach(block)));
    PRINT(block > 0 && block <= 128 && grid % value == 0);
    MUST(cuOccupancyMaxPotentialBlockSize(&grid, &block, add, nullptr, 0, 20));
    PRINT(block);
    TELL(cuOccupancyMaxPotentialBlockSize(&grid, &block, add, nullptr, 0, -1));
}

int main() {
    usePrimary();
    modules();
    libraries();
    linker();
    launches();
}
