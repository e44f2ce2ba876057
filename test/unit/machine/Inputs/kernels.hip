// Kernels for test_hip.py. They are built with no HIP headers, so they bring the little that they need of them.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __noinline__ __attribute__((noinline))

struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

__device__ static unsigned item() { return __builtin_amdgcn_workitem_id_x(); }
__device__ static unsigned global_item() {
  return __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + item();
}
__device__ static void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// Hidden arguments, and all six ids.
__global__ void coordinates(unsigned *out) {
  const unsigned *counts = (const unsigned *)__builtin_amdgcn_implicitarg_ptr();
  unsigned y = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() + __builtin_amdgcn_workitem_id_y();
  unsigned z = __builtin_amdgcn_workgroup_id_z() * __builtin_amdgcn_workgroup_size_z() + __builtin_amdgcn_workitem_id_z();
  unsigned width = counts[0] * __builtin_amdgcn_workgroup_size_x();
  unsigned height = counts[1] * __builtin_amdgcn_workgroup_size_y();
  out[(z * height + y) * width + global_item()] = z * 10000 + y * 100 + global_item();
}

// Dynamic LDS beside static LDS, a shuffle, and float atomics.
__global__ void total(const float *in, double *out) {
  extern __shared__ float values[];
  __shared__ float sum;
  sum = 0;
  values[item()] = in[global_item()];
  __syncthreads();
  float value = values[__builtin_amdgcn_workgroup_size_x() - 1 - item()];
  for (int reach = 16; reach; reach /= 2) {
    int bits = __builtin_amdgcn_ds_bpermute(4 * (item() ^ reach), __builtin_bit_cast(int, value));
    value += __builtin_bit_cast(float, bits);
  }
  if (item() % 32 == 0)
    __hip_atomic_fetch_add(&sum, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  if (item() == 0)
    __hip_atomic_fetch_add(out, (double)sum, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// Recursion, and calls through a table that differ from lane to lane.
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int square(int n) { return n * n; }
__device__ int (*functions[])(int) = {fibonacci, square};
__global__ void dispatch(int *data) { data[global_item()] = functions[item() % 2](data[global_item()]); }

// One flat pointer that leads to global memory, LDS or scratch, by lane.
__device__ __noinline__ void bump(int *cell) { *cell += 5; }
__global__ void spaces(int *data) {
  __shared__ int shared[64];
  int own = 100;
  shared[item()] = 200;
  int *cell = item() % 3 == 0 ? &data[item()] : item() % 3 == 1 ? &shared[item()] : &own;
  bump(cell);
  data[item()] = *cell;
}

// A structure by value, constant and global variables, and narrow floats.
struct Affine { char shift; double scale; };
__constant__ _Float16 weights[4] = {0.5, 1.5, -2, 4};
__device__ int launches;
__global__ void weigh(Affine affine, const _Float16 *in, __bf16 *narrow, double *wide) {
  _Float16 product = in[item()] * weights[item() % 4];
  narrow[item()] = (float)product;
  wide[item()] = (double)product / affine.scale + affine.shift + launches;
  __syncthreads();
  if (item() == 0)
    launches++;
}

// A lock that each work-item of each work-group takes in turn.
__global__ void locked(int *lock, int *count) {
  for (bool done = false; !done;) {
    if (!__hip_atomic_exchange(lock, 1, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) {
      *(volatile int *)count += 1;
      __hip_atomic_store(lock, 0, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
      done = true;
    }
    __builtin_amdgcn_wave_barrier();
  }
}

#ifdef __gfx942__
// A load that goes straight into LDS.
__global__ void staged(int *data) {
  __shared__ int tile[64];
  __builtin_amdgcn_global_load_lds(&data[item()], (__attribute__((address_space(3))) void *)tile, 4, 0, 0);
  __syncthreads();
  data[item()] = tile[63 - item()];
}
#endif
