// Kernels for test_compilers.py. Each takes an output and an input of 256 integers, in two blocks.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;

#define KERNEL(name) extern "C" __global__ void name(int *out, int *in)
#define I (blockIdx.x * blockDim.x + threadIdx.x)

// nvcc expands this into carry chains, and reads the flag of a subtraction with addc.
KERNEL(divide_128) { out[I] = ((unsigned __int128)in[I] << 90) / (0x123456789abcdefull + in[I]) >> 9; }

// A large argument takes libdevice through a table, local memory and madc.
KERNEL(sine) { out[I] = rint(sin(in[I] * 1e20) * 1e6); }

KERNEL(halves) {
  half2 pair = __floats2half2_rn(in[I] % 32, 3);
  out[I] = __half2int_rz(__low2half(__hfma2(pair, pair, __lowhigh2highlow(pair))));
}

KERNEL(wide_tiles) {
  __shared__ cg::block_tile_memory<128> room;
  out[I] = cg::reduce(cg::tiled_partition<64>(cg::this_thread_block(room)), in[I], cg::plus<int>());
}

KERNEL(scan_of_odd) {
  if (in[I] & 1)
    out[I] = cg::inclusive_scan(cg::coalesced_threads(), in[I]);
}

KERNEL(ticket_lock) {
  volatile int *shared = out;
  for (int ticket = atomicAdd(out, 1); shared[2] != ticket;)
    __nanosleep(20);
  shared[1] += in[I];
  __threadfence();
  atomicAdd(out + 2, 1);
}

struct Successor {
  __device__ virtual int of(int value) { return value + 1; }
  __device__ virtual ~Successor() {}
};

struct Multiple : Successor {
  int factor = 3;
  __device__ int of(int value) override { return value * factor; }
};

KERNEL(virtual_calls) {
  Successor *function = in[I] & 1 ? new Multiple : new Successor;
  out[I] = function->of(in[I]);
  delete function;
}

KERNEL(dynamic_stack) {
  int count = in[I] % 7 + 1, *squares = (int *)alloca(count * sizeof(int));
  for (int n = 0; n < count; n++)
    squares[n] = n * n;
  out[I] = squares[in[I] % count];
}

KERNEL(copy_async) {
  extern __shared__ int staged[];
  __pipeline_memcpy_async(staged + threadIdx.x, in + I, 4, 3);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  int odd = __syncthreads_count(in[I] & 1);
  out[I] = staged[127 - threadIdx.x] + odd;
}
