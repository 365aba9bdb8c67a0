// cuRAND's host API, and the checking of its arguments.
#include "generator.h"

#define API(name, parameters, ...) \
    curandStatus_t name parameters { return attempt(#name, CURAND_STATUS_ALLOCATION_FAILED, [&] { __VA_ARGS__; }); }

namespace {

using Generator = curandGenerator_st;

// These sizes are part of what defines NVIDIA's sequences.
unsigned ring_of(const Generator &generator, bool is_legacy) {
    if (generator.is<Mrg32k3a>()) return is_legacy ? 4096 : 81920;
    if (generator.is<Mtgp32>()) return is_legacy ? 64 : 192;
    return generator.is<Xorwow>() ? 4096 : generator.is<Philox>() ? 65536 : 1;
}

decltype(Generator::states) states_of(curandRngType_t type) {
    switch (type) {
    case CURAND_RNG_PSEUDO_DEFAULT:
    case CURAND_RNG_PSEUDO_XORWOW: return std::vector<Xorwow>();
    case CURAND_RNG_PSEUDO_MRG32K3A: return std::vector<Mrg32k3a>();
    case CURAND_RNG_PSEUDO_PHILOX4_32_10: return std::vector<Philox>();
    case CURAND_RNG_PSEUDO_MTGP32: return std::vector<Mtgp32>();
    case CURAND_RNG_QUASI_DEFAULT:
    case CURAND_RNG_QUASI_SOBOL32: return std::vector<Sobol32>();
    case CURAND_RNG_QUASI_SOBOL64: return std::vector<Sobol64>();
    case CURAND_RNG_PSEUDO_MT19937: throw Failure{CURAND_STATUS_TYPE_ERROR, "MT19937 is not supported"};
    case CURAND_RNG_QUASI_SCRAMBLED_SOBOL32:
    case CURAND_RNG_QUASI_SCRAMBLED_SOBOL64:
        throw Failure{CURAND_STATUS_TYPE_ERROR, "scrambled Sobol is not supported"};
    default: throw Failure{CURAND_STATUS_TYPE_ERROR, std::to_string(type) + " is not a type of generator"};
    }
}

template <class T>
T &result(T *pointer) {
    require(pointer, CURAND_STATUS_OUT_OF_RANGE, "the pointer for the result is null");
    return *pointer;
}

void create(curandGenerator_t &generator, curandRngType_t type, bool on_device) {
    std::unique_ptr<Generator> made(new Generator{states_of(type), on_device});
    if (on_device) check(enter_device(), CURAND_STATUS_INITIALIZATION_FAILED);
    made->resize(ring_of(*made, false));
    generator = made.release();
}

Generator &valid(curandGenerator_t generator) {
    require(generator, CURAND_STATUS_NOT_INITIALIZED, "the generator is null");
    return *generator;
}

void set_seed(Generator &generator, unsigned long long seed) {
    require(!generator.is_quasi(), CURAND_STATUS_TYPE_ERROR, "a Sobol generator has no seed");
    generator.is_seeded &= seed == generator.seed, generator.seed = seed;
}

void set_offset(Generator &generator, unsigned long long offset) {
    require(!generator.is<Mtgp32>(), CURAND_STATUS_TYPE_ERROR, "MTGP32 cannot skip ahead");
    generator.is_seeded = false, generator.offset = offset;
}

void set_ordering(Generator &generator, curandOrdering_t order) {
    const bool is_legacy = order == CURAND_ORDERING_PSEUDO_LEGACY;
    const bool is_default = order == CURAND_ORDERING_PSEUDO_BEST || order == CURAND_ORDERING_PSEUDO_DEFAULT ||
                            (order == CURAND_ORDERING_PSEUDO_DYNAMIC && generator.is_on_device);
    require(generator.is_quasi() ? order == CURAND_ORDERING_QUASI_DEFAULT : is_legacy || is_default,
            CURAND_STATUS_OUT_OF_RANGE, "the ordering %d is not supported for this generator", order);
    if (!generator.is_quasi() && order != generator.order)
        generator.order = order, generator.ring = ring_of(generator, is_legacy), generator.is_seeded = false;
}

void set_dimensions(Generator &generator, unsigned count) {
    require(generator.is_quasi(), CURAND_STATUS_TYPE_ERROR, "only a Sobol generator has dimensions");
    require(count && count <= SOBOL_DIMENSIONS, CURAND_STATUS_OUT_OF_RANGE, "%u dimensions; expected 1 to %u", count,
            SOBOL_DIMENSIONS);
    generator.resize(count);
}

template <class Word, int N>
void give_directions(Word (**vectors)[N], curandDirectionVectorSet_t set, curandDirectionVectorSet_t plain) {
    require(set == plain, CURAND_STATUS_OUT_OF_RANGE, "the set %d is not supported; only %d is", set, plain);
    result(vectors) = &sobol_dimensions<Word>()->directions;
}

int property(libraryPropertyType type) {
    require(unsigned(type) <= PATCH_LEVEL, CURAND_STATUS_OUT_OF_RANGE, "%d is not a property", type);
    return type == MAJOR_VERSION ? CURAND_VER_MAJOR : type == MINOR_VERSION ? CURAND_VER_MINOR : CURAND_VER_PATCH;
}

}  // namespace

#define G curandGenerator_t generator

API(curandCreateGenerator, (curandGenerator_t *made, curandRngType_t type), create(result(made), type, true))
API(curandCreateGeneratorHost, (curandGenerator_t *made, curandRngType_t type), create(result(made), type, false))
API(curandDestroyGenerator, (G), delete &valid(generator))
API(curandGetVersion, (int *version), result(version) = CURAND_VERSION)
API(curandGetProperty, (libraryPropertyType type, int *value), result(value) = property(type))
API(curandGetDirectionVectors32, (curandDirectionVectors32_t **vectors, curandDirectionVectorSet_t set),
    give_directions(vectors, set, CURAND_DIRECTION_VECTORS_32_JOEKUO6))
API(curandGetDirectionVectors64, (curandDirectionVectors64_t **vectors, curandDirectionVectorSet_t set),
    give_directions(vectors, set, CURAND_DIRECTION_VECTORS_64_JOEKUO6))

API(curandSetStream, (G, cudaStream_t stream), valid(generator).stream = stream)
API(curandSetPseudoRandomGeneratorSeed, (G, unsigned long long seed), set_seed(valid(generator), seed))
API(curandSetGeneratorOffset, (G, unsigned long long offset), set_offset(valid(generator), offset))
API(curandSetGeneratorOrdering, (G, curandOrdering_t order), set_ordering(valid(generator), order))
API(curandSetQuasiRandomGeneratorDimensions, (G, unsigned count), set_dimensions(valid(generator), count))
API(curandGenerateSeeds, (G), valid(generator).start())

#define PLAIN(name, distribution, T) \
    API(name, (G, T *out, size_t count), valid(generator).generate<distribution>(out, count))
#define SHAPED(name, distribution, T)                     \
    API(name, (G, T *out, size_t count, T mean, T deviation), \
        valid(generator).generate<distribution>(out, count, mean, deviation))

PLAIN(curandGenerate, BITS, unsigned)
PLAIN(curandGenerateLongLong, BITS, unsigned long long)
PLAIN(curandGenerateUniform, UNIFORM, float)
PLAIN(curandGenerateUniformDouble, UNIFORM, double)
SHAPED(curandGenerateNormal, NORMAL, float)
SHAPED(curandGenerateNormalDouble, NORMAL, double)
SHAPED(curandGenerateLogNormal, LOG_NORMAL, float)
SHAPED(curandGenerateLogNormalDouble, LOG_NORMAL, double)
