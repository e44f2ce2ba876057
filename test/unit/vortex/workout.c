// Prints a line for each kind of code that a compiler must get right. `put` comes from the start-up file.
void put(int character);

typedef unsigned int u32;
typedef unsigned long long u64;

void *memset(void *to, int byte, unsigned size) {
  for (volatile char *at = to; size; size--) *at++ = byte;
  return to;
}

void *memcpy(void *to, const void *from, unsigned size) {
  for (unsigned n = 0; n < size; n++) ((volatile char *)to)[n] = ((const char *)from)[n];
  return to;
}

static void show(const char *name, u32 value) {
  while (*name) put(*name++);
  put(' ');
  for (int shift = 28; shift >= 0; shift -= 4) put("0123456789abcdef"[value >> shift & 15]);
  put('\n');
}

static u32 state = 2463534242u;
static u32 random(void) { return state ^= state << 13, state ^= state >> 17, state ^= state << 5; }

static short numbers[40];
static void sort(short *first, short *last) {
  if (last - first < 2) return;
  short *split = first, pivot = last[-1];
  for (short *at = first; at < last; at++)
    if (*at <= pivot) {
      short moved = *at;
      *at = *split, *split++ = moved;
    }
  sort(first, split - 1), sort(split, last);
}

__attribute__((noinline)) int interpret(int opcode, int a, int b) {
  switch (opcode) {
  case 0: return a / (b | 1);
  case 1: return a % (b | 1);
  case 2: return (u32)a / (b | 1);
  case 3: return (long long)a * b >> 32;
  case 4: return (u64)(u32)a * (u32)b >> 32;
  case 5: return a >> (b & 31);
  case 6: return a < b ? a : 0;
  case 7: return (signed char)a * (unsigned short)b;
  default: return -1;
  }
}

struct particle { float position[3], speed[3]; signed char charge; };
__attribute__((noinline)) struct particle advance(struct particle p, float time) {
  for (int axis = 0; axis < 3; axis++) p.position[axis] = __builtin_fmaf(p.speed[axis], time, p.position[axis]);
  p.speed[0] = __builtin_sqrtf(__builtin_fabsf(p.speed[1] * p.charge)) / (time + 0.5f);
  return p;
}

__attribute__((noinline)) int sum(int count, ...) {
  __builtin_va_list arguments;
  __builtin_va_start(arguments, count);
  int kept[count], total = 0;
  for (int n = 0; n < count; n++) kept[n] = __builtin_va_arg(arguments, int);
  while (count) total = total * 3 + kept[--count];
  return total;
}

__attribute__((weak)) void absent(void);
int (*volatile indirect)(int, int, int) = interpret;

int main(void) {
  u32 hash = 0;
  for (int n = 0; n < 40; n++) numbers[n] = random();
  sort(numbers, numbers + 40);
  for (int n = 0; n < 40; n++) hash = hash * 31 + numbers[n];
  show("sort", hash);
  for (int opcode = 0; opcode < 9; opcode++) {
    int a = random(), b = (int)random() >> opcode * 3;
    show("switch", indirect(opcode, a, b));
  }
  u64 wide = 1;
  for (int n = 0; n < 20; n++) wide = wide * 6364136223846793005ull + (wide >> 29);
  show("wide", wide >> 20);
  struct particle p = {{1, 2, 3}, {0.1f, -7.25f, 1e-3f}, -3};
  for (int n = 0; n < 10; n++) p = advance(p, (random() >> 8) * 0x1p-22f);
  union { float number; u32 bits; } result = {p.position[0] + p.position[1] * p.speed[0]};
  show("floats", result.bits);
  show("convert", (int)p.position[1] ^ (u32)(p.position[2] * 1e6f));
  show("variadic", sum(10, 1, 2, 3, 4, 5, 6, 7, 8, 9, random() & 0xff));
  show("weak", absent != 0);
  return 0;
}
