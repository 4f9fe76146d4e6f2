// OpenCL kernels whose divergence is compared with LLVM's.
#define LANE __builtin_amdgcn_workitem_id_x()
#define ITEM (__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + LANE)

kernel void saxpy(global float *y, global const float *x, float a, uint n) {
  if (get_global_id(0) < n) y[ITEM] += a * x[ITEM];
}

kernel void tree_sum(global float *out, global const float *in, local float *part, uint width) {
  part[LANE] = in[ITEM];
  for (uint step = width / 2; step; step /= 2) {
    __builtin_amdgcn_s_barrier();
    if (LANE < step) part[LANE] += part[LANE + step];
  }
  if (!LANE) out[__builtin_amdgcn_workgroup_id_x()] = part[0];
}

kernel void escape_time(global uint *out, float scale, uint most) {
  float cx = LANE * scale, cy = __builtin_amdgcn_workitem_id_y() * scale, x = 0, y = 0;
  uint n = 0;
  for (; n < most && x * x + y * y < 4; n++) {
    float t = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = t;
  }
  out[ITEM] = n;
}

kernel void histogram(global uint *bins, global const uchar *data, uint n, global uint *tickets) {
  uint ticket = __atomic_fetch_add(tickets, 1, __ATOMIC_RELAXED), seen[4] = {0};
  for (uint i = 0; i < n; i++) seen[data[i] & 3]++;
  if (seen[n & 3] > ticket) __atomic_fetch_add(&bins[data[ITEM]], 1, __ATOMIC_RELAXED);
}

kernel void waterfall(global uint *out, global const uint *keys, constant uint *table) {
  for (uint key = keys[ITEM];;) {
    uint first = __builtin_amdgcn_readfirstlane(key), entry = table[first];
    if (first == key) {
      out[ITEM] = entry + __builtin_popcountl(__builtin_amdgcn_ballot_w64(entry > LANE));
      break;
    }
  }
}

__attribute__((reqd_work_group_size(64, 4, 1)))
kernel void tiles(global float *c, global const float *a, global const float *b, uint n) {
  uint row = __builtin_amdgcn_workitem_id_y() + __builtin_amdgcn_workitem_id_z();
  float sum = 0;
  for (uint k = LANE >> 5; k < row; k++) sum += a[row * n + k] * b[k * n + LANE];
  c[row * n + LANE] = sum;
}

__attribute__((reqd_work_group_size(256, 1, 1)))
kernel void per_wave(global uint *out, global const uint *in) {
  out[LANE] = in[LANE >> 6] + in[LANE & 0xc0] * in[LANE >> 4];
}

__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void alone(global uint *counter, global uint *out) {
  out[__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED)] = LANE;
}

__attribute__((noinline)) uint collatz(uint x, uint *steps) {
  for (; x > 1; ++*steps) x = x & 1 ? 3 * x + 1 : x / 2;
  return *steps;
}

kernel void machine(global uint *out, constant uchar *code, uint n) {
  uint value = 1, steps = 0;
  for (uint pc = 0; pc < n; pc++) {
    switch (code[pc]) {
    case 0: value += pc; break;
    case 1: value = collatz(value, &steps); break;
    case 2: if (value & LANE) return;
    case 3: pc += code[pc + 1]; break;
    }
  }
  out[ITEM] = value;
}

kernel void tangle(global uint *out, global const uint *in, uint n) {
  uint i = 0, sum = 0;
  if (in[LANE]) goto odd;
even:
  sum += in[i++];
  out[i] = sum;
odd:
  sum ^= in[i++];
  if (i < n) goto even;
  out[ITEM] = sum;
}

kernel void assembly(global uint *out, uint n) {
  uint scalar, vector;
  __asm__("s_mov_b32 %0, %1" : "=s"(scalar) : "s"(n));
  __asm__("v_mov_b32 %0, %1" : "=v"(vector) : "s"(n));
  out[scalar] = vector;
  __asm__("; both" : "=s"(scalar), "=v"(vector) : "v"(LANE));
  out[scalar + 1] = vector + __builtin_amdgcn_mbcnt_lo(-1, 0) + __builtin_amdgcn_read_exec_lo();
}
