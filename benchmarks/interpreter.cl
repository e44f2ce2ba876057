// The kernels of interpreter.py. Each takes an input, an output and a size, and stresses one thing.

#if defined __AMDGCN__ || defined __NVPTX__ // with no device library, these few built-ins are ours to supply
#define get_global_id(axis) (get_group_id(axis) * 256u + get_local_id(axis))
#define atomic_inc(cell) __scoped_atomic_fetch_add(cell, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
#define atomic_cmpxchg __sync_val_compare_and_swap
#define sqrt __builtin_sqrtf
#endif

#ifdef __AMDGCN__
#define get_local_id(axis) __builtin_amdgcn_workitem_id_x()
#define get_group_id(axis) __builtin_amdgcn_workgroup_id_x()
#define barrier(flags)                                   \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
  __builtin_amdgcn_s_barrier();                          \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
#elif defined __NVPTX__
#define get_local_id(axis) __nvvm_read_ptx_sreg_tid_x()
#define get_group_id(axis) __nvvm_read_ptx_sreg_ctaid_x()
#define barrier(flags) __syncthreads()
#endif

// Global loads.
kernel void blur(global const float *in, global float *out, uint n) {
  uint i = get_global_id(0);
  if (i >= 2 && i + 2 < n)
    out[i] = (in[i - 2] + in[i + 2]) * 0.0625f + (in[i - 1] + in[i + 1]) * 0.25f + in[i] * 0.375f;
}

// LDS and barriers.
kernel void scan(global const uint *in, global uint *out, uint n) {
  local uint sums[256];
  uint item = get_local_id(0), sum = in[get_global_id(0)];
  for (uint reach = 1; reach < 256; reach *= 2) {
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item >= reach)
      sum += sums[item - reach];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[get_global_id(0)] = sum;
}

// A divergent loop.
kernel void collatz(global const uint *in, global uint *out, uint n) {
  uint steps = 0;
  for (uint value = in[get_global_id(0)] % 10000 + 1; value != 1; steps++)
    value = value & 1 ? 3 * value + 1 : value / 2;
  out[get_global_id(0)] = steps;
}

// Integer arithmetic.
kernel void xorshift(global const uint *in, global uint *out, uint n) {
  uint state = in[get_global_id(0)];
  for (uint round = 0; round < 128; round++) {
    state ^= state << 13;
    state = (state ^ state >> 17) * 0x2c1b3c6d + round;
  }
  out[get_global_id(0)] = state;
}

// Fused multiply-adds, division and square roots.
kernel void newton(global const float *in, global float *out, uint n) {
  float cube = in[get_global_id(0)] + 1, root = sqrt(cube);
  for (uint round = 0; round < 16; round++)
    root = (2 * root + cube / (root * root)) * (1.0f / 3);
  out[get_global_id(0)] = root;
}

// Atomics.
kernel void tally(global const uint *in, global uint *out, uint n) {
  atomic_inc(&out[in[get_global_id(0)] % 1024]);
}

// A private array, which lives in scratch.
kernel void deal(global const uint *in, global uint *out, uint n) {
  uint deck[96], state = in[get_global_id(0)];
  for (uint card = 0; card < 96; card++) {
    state = state * 1664525 + 1013904223;
    uint other = (state >> 16) * (card + 1) >> 16;
    deck[card] = card;
    deck[card] = deck[other];
    deck[other] = card;
  }
  out[get_global_id(0)] = deck[state % 96];
}

// A few waves in a long divergent loop.
kernel void wander(global const uint *in, global uint *out, uint n) {
  uint steps = 0;
  for (uint start = 0; start < 400; start++)
    for (uint value = (in[get_global_id(0)] + start) % 10000 + 1; value != 1; steps++)
      value = value & 1 ? 3 * value + 1 : value / 2;
  out[get_global_id(0)] = steps;
}

// A compare-and-swap loop on one address.
kernel void contend(global const uint *in, global uint *out, uint n) {
  uint guess, found = 0, addend = in[get_global_id(0)];
  do {
    guess = found;
    found = atomic_cmpxchg(out, guess, guess + addend);
  } while (found != guess);
}
