// cuFFT's functions: handles, the checking of arguments, and the many ways to ask for a plan.
#include <cufftXt.h>

#include <memory>
#include <mutex>

#include "plan.h"

#define API(name, parameters, ...) \
    cufftResult name parameters { return attempt(#name, CUFFT_ALLOC_FAILED, [&] { __VA_ARGS__; }); }
#define LIST(...) __VA_ARGS__

namespace {

struct Handle {
    std::unique_ptr<Plan> plan;
    std::unique_ptr<DeviceMemory> own_work;
    void *work = nullptr;
    CUstream stream = nullptr;
    bool allocates = true;
};

std::mutex lock;
auto &handles = *new std::map<cufftHandle, Handle>;  // never destroyed: the driver may be gone by then

template <class T>
T &result(T *pointer) {
    require(pointer, CUFFT_INVALID_VALUE, "the pointer for the result is null");
    return *pointer;
}

Handle &find(cufftHandle number) {
    std::lock_guard held(lock);
    const auto found = handles.find(number);
    require(found != handles.end(), CUFFT_INVALID_PLAN, "%d is not the handle of a plan", number);
    return found->second;
}

Plan &plan_of(cufftHandle number) {
    require(bool(find(number).plan), CUFFT_INVALID_PLAN, "no plan has been made for the handle %d", number);
    return *find(number).plan;
}

cufftHandle create() {
    static cufftHandle latest;
    std::lock_guard held(lock);
    handles[++latest];
    return latest;
}

void destroy(cufftHandle number) {
    const Handle ended = std::move(find(number));  // freeing may wait, so it comes after the lock
    std::lock_guard held(lock);
    handles.erase(number);
}

Shape basic(const Sizes &sizes, cufftType type, long long batch) {
    const Shape shape = {.sizes = sizes, .type = type, .batch = batch};
    require(type == CUFFT_C2C || shape.is_double() || shape.from_real() || shape.to_real(), CUFFT_INVALID_TYPE,
            "%#x is not a type of transform", type);
    for (long long size : sizes) require(size > 0, CUFFT_INVALID_SIZE, "a size is %lld; expected 1 or more", size);
    require(batch > 0, CUFFT_INVALID_SIZE, "the batch is %lld; expected 1 or more", batch);
    return shape;
}

template <class Int>
Shape advanced(int rank, Int *n, Int *inembed, Int istride, Int idist, Int *onembed, Int ostride, Int odist,
               cufftType type, Int batch) {
    require(rank >= 1 && rank <= 3, CUFFT_INVALID_VALUE, "the rank is %d; expected 1 to 3", rank);
    require(n, CUFFT_INVALID_VALUE, "the pointer to the sizes is null");
    Shape shape = basic(Sizes(n, n + rank), type, batch);
    if (!inembed && !onembed) return shape;
    require(inembed && onembed, CUFFT_INVALID_VALUE, "only one of inembed and onembed is null");
    shape.in = {Sizes(inembed, inembed + rank), istride, idist};
    shape.out = {Sizes(onembed, onembed + rank), ostride, odist};
    for (const Layout &layout : {shape.in, shape.out}) {
        require(layout.stride > 0, CUFFT_INVALID_VALUE, "a stride is %lld; expected 1 or more", layout.stride);
        require(layout.distance > 0, CUFFT_INVALID_VALUE, "a distance is %lld; expected 1 or more", layout.distance);
        for (int d = 1; d < rank; d++)
            require(layout.embed[d] > 0, CUFFT_INVALID_VALUE, "an embedding size is %lld", layout.embed[d]);
    }
    return shape;
}

cufftType type_of(cudaDataType in, cudaDataType out, cudaDataType execution) {
    const bool is_double = execution == CUDA_C_64F || execution == CUDA_R_64F;
    require(is_double || execution == CUDA_C_32F || execution == CUDA_R_32F, CUFFT_NOT_SUPPORTED,
            "the data type %d is not supported; only f32 and f64 are", execution);
    const cudaDataType real = is_double ? CUDA_R_64F : CUDA_R_32F, complex = is_double ? CUDA_C_64F : CUDA_C_32F;
    if (in == real && out == complex) return is_double ? CUFFT_D2Z : CUFFT_R2C;
    if (in == complex && out == real) return is_double ? CUFFT_Z2D : CUFFT_C2R;
    require(in == complex && out == complex, CUFFT_INVALID_TYPE, "no transform takes type %d to type %d", in, out);
    return is_double ? CUFFT_Z2Z : CUFFT_C2C;
}

void make(Handle &handle, const Shape &shape, size_t *work_bytes) {
    require(!handle.plan, CUFFT_INVALID_PLAN, "the handle already has a plan");
    auto plan = std::make_unique<Plan>(shape, false);
    if (work_bytes) *work_bytes = plan->work_bytes();
    if (handle.allocates && plan->work_bytes()) {
        handle.own_work = std::make_unique<DeviceMemory>(plan->work_bytes(), CUFFT_ALLOC_FAILED);
        handle.work = reinterpret_cast<void *>(handle.own_work->address);
    }
    handle.plan = std::move(plan);
}

cufftHandle create(const Shape &shape) {
    Handle made;
    make(made, shape, nullptr);
    const cufftHandle number = create();
    find(number) = std::move(made);
    return number;
}

size_t estimate(const Shape &shape) { return Plan(shape, true).work_bytes(); }

void execute(cufftHandle number, cufftType type, void *in, void *out, int direction) {
    const Plan &plan = plan_of(number);
    const Shape &shape = plan.shape;
    const Handle &handle = find(number);
    require(in && out, CUFFT_INVALID_VALUE, "the pointer to the %s is null", in ? "output" : "input");
    require(type == shape.type, CUFFT_INVALID_VALUE, "the plan is for type %#x, not %#x", shape.type, type);
    require((uintptr_t(in) | uintptr_t(out)) % shape.complex_bytes() == 0, CUFFT_INVALID_VALUE,
            "input and output must be aligned to %zu bytes, even if they are real", shape.complex_bytes());
    if (shape.from_real() || shape.to_real()) direction = shape.to_real() ? CUFFT_INVERSE : CUFFT_FORWARD;
    require(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE, CUFFT_INVALID_VALUE,
            "the direction is %d; expected -1 or 1", direction);
    require(handle.work || !plan.work_bytes(), CUFFT_NO_WORKSPACE, "the plan needs a work area, and has none");
    plan.run(in, out, handle.work, direction, handle.stream);
}

int property(libraryPropertyType type) {
    require(unsigned(type) <= PATCH_LEVEL, CUFFT_INVALID_TYPE, "%d is not a property", type);
    return type == MAJOR_VERSION ? CUFFT_VER_MAJOR : type == MINOR_VERSION ? CUFFT_VER_MINOR : CUFFT_VER_PATCH;
}

}  // namespace

// Each way to describe a shape has up to four functions: for a handle that exists, and for one that does not.
#define WITH_HANDLE(make_name, size_name, parameters, shape)                                        \
    API(make_name, (cufftHandle plan, LIST parameters), Handle &handle = find(plan); make(handle, shape, size)) \
    API(size_name, (cufftHandle plan, LIST parameters), find(plan); result(size) = estimate(shape))
#define PLANS(suffix, parameters, shape)                                                            \
    WITH_HANDLE(cufftMakePlan##suffix, cufftGetSize##suffix, (LIST parameters, size_t *size), shape) \
    API(cufftPlan##suffix, (cufftHandle *plan, LIST parameters), result(plan); *plan = create(shape)) \
    API(cufftEstimate##suffix, (LIST parameters, size_t *size), result(size) = estimate(shape))

#define INPUT(Int) int rank, Int *n, Int *inembed, Int istride, Int idist
#define OUTPUT(Int) Int *onembed, Int ostride, Int odist
#define ADVANCED(type) advanced(rank, n, inembed, istride, idist, onembed, ostride, odist, type, batch)

PLANS(1d, (int nx, cufftType type, int batch), basic({nx}, type, batch))
PLANS(2d, (int nx, int ny, cufftType type), basic({nx, ny}, type, 1))
PLANS(3d, (int nx, int ny, int nz, cufftType type), basic({nx, ny, nz}, type, 1))
PLANS(Many, (INPUT(int), OUTPUT(int), cufftType type, int batch), ADVANCED(type))
WITH_HANDLE(cufftMakePlanMany64, cufftGetSizeMany64,
            (INPUT(long long), OUTPUT(long long), cufftType type, long long batch, size_t *size), ADVANCED(type))
WITH_HANDLE(cufftXtMakePlanMany, cufftXtGetSizeMany,
            (INPUT(long long), cudaDataType in, OUTPUT(long long), cudaDataType out, long long batch, size_t *size,
             cudaDataType execution),
            ADVANCED(type_of(in, out, execution)))

API(cufftCreate, (cufftHandle *plan), result(plan); *plan = create())
API(cufftDestroy, (cufftHandle plan), destroy(plan))
API(cufftGetSize, (cufftHandle plan, size_t *size), result(size) = plan_of(plan).work_bytes())
API(cufftSetStream, (cufftHandle plan, cudaStream_t stream), find(plan).stream = stream)
API(cufftSetAutoAllocation, (cufftHandle plan, int allocates), find(plan).allocates = allocates)
API(cufftSetWorkArea, (cufftHandle plan, void *work), find(plan).work = work; find(plan).own_work.reset())
API(cufftGetVersion, (int *version), if (version) *version = CUFFT_VERSION)
API(cufftGetProperty, (libraryPropertyType type, int *value), result(value) = property(type))

#define EXEC(type, In, Out) \
    API(cufftExec##type, (cufftHandle plan, In *in, Out *out), execute(plan, CUFFT_##type, in, out, 0))
#define EXEC_EITHER_WAY(type, Data)                                              \
    API(cufftExec##type, (cufftHandle plan, Data *in, Data *out, int direction), \
        execute(plan, CUFFT_##type, in, out, direction))

EXEC(R2C, cufftReal, cufftComplex)
EXEC(C2R, cufftComplex, cufftReal)
EXEC(D2Z, cufftDoubleReal, cufftDoubleComplex)
EXEC(Z2D, cufftDoubleComplex, cufftDoubleReal)
EXEC_EITHER_WAY(C2C, cufftComplex)
EXEC_EITHER_WAY(Z2Z, cufftDoubleComplex)
API(cufftXtExec, (cufftHandle plan, void *in, void *out, int direction),
    execute(plan, plan_of(plan).shape.type, in, out, direction))
