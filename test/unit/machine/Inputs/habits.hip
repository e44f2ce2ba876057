// Kernels for test_habits.py. They build as HIP and as CUDA, with no headers.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))

struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int cudaConfigureCall(dim3, dim3, unsigned long = 0, void * = 0);
extern "C" __device__ int printf(const char *, ...);
#ifdef __AMDGCN__
__device__ static unsigned item() { return __builtin_amdgcn_workitem_id_x(); }
extern "C" __device__ void __assert_fail(const char *, const char *, unsigned, const char *);
#define assert(x) if (!(x)) __assert_fail(#x, "habits.hip", __LINE__, __func__)
#else
__device__ static unsigned item() { return __nvvm_read_ptx_sreg_tid_x(); }
extern "C" __device__ void __assertfail(const char *, const char *, unsigned, const char *, unsigned long);
#define assert(x) if (!(x)) __assertfail(#x, "habits.hip", __LINE__, __func__, 1)
#endif

__global__ void greet(int stride) {
  if (item() % stride == 0)
    printf("%s from %3d: %.2f %lld%% %c, and more than one piece of text\n", item() ? "then" : "first", -(int)item(), item() * 0.5f, 1ll << 40, 'x');
}

__global__ void insist(unsigned limit) { assert(item() < limit); }

struct Span { short tag; float *data; struct { int count; const float *factor; } scale; };
__global__ void scale(Span span) {
  if (item() < span.scale.count) span.data[item()] *= *span.scale.factor + span.tag;
}

namespace tables { __constant__ int weights[4]; }
__device__ int total = 100;
__global__ void add_up() { __atomic_fetch_add(&total, tables::weights[item()], __ATOMIC_RELAXED); }

namespace ops {
template <typename T, unsigned N> __global__ void fill(T *out) { out[item()] = N; }
template __global__ void fill<int, 4>(int *);
template __global__ void fill<float, 4>(float *);
template __global__ void fill<unsigned long long, 7>(unsigned long long *);
}

__device__ static inline void put(int *place) { *place = 1; }
__device__ static inline void put_at(int *out, unsigned index) { put(out + index); }
__global__ void overrun(int *out) {
  put_at(out, item() + 1);
}
