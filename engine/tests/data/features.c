/* What Csmith never writes. Each function prints its results; `volatile` keeps them from being folded. */
void put(unsigned long);
void *memset(void *, int, unsigned long);
typedef unsigned __int128 u128;
#define ONCE __attribute__((noinline)) static void

static volatile long seed = 0x1234567890ABCDEF, three = 3;
static void put_wide(u128 value) { put(value); put(value >> 64); }
static void put_double(double value) { put((union { double d; long bits; }){value}.bits); }

#define ATOMICS(type) { \
    static type cells[4] = {1, 2, 3, 4}; \
    type *cell = cells + three - 2, value = seed, expected = 2; \
    put(__atomic_compare_exchange_n(cell, &expected, -5, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)); \
    put(__atomic_compare_exchange_n(cell, &expected, 9, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)); \
    put(expected); \
    put(__atomic_compare_exchange_n(cell, &expected, 9, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)); \
    put(__atomic_exchange_n(cell, value, __ATOMIC_ACQ_REL)); \
    put(__atomic_fetch_add(cell, 77, __ATOMIC_RELAXED)); \
    put(__atomic_fetch_sub(cell, value, __ATOMIC_RELEASE)); \
    put(__atomic_fetch_nand(cell, value, __ATOMIC_SEQ_CST)); \
    put(__atomic_fetch_or(cell, 0x41, __ATOMIC_SEQ_CST)); \
    put(__atomic_fetch_min(cell, -3, __ATOMIC_SEQ_CST)); \
    put(__atomic_fetch_max(cell, 3, __ATOMIC_SEQ_CST)); \
    __sync_val_compare_and_swap(cells, 0, 8); \
    __atomic_store_n(cell + 1, value, __ATOMIC_RELEASE); \
    __atomic_thread_fence(__ATOMIC_SEQ_CST); \
    for (int i = 0; i < 4; i++) put(__atomic_load_n(cells + i, __ATOMIC_ACQUIRE)); \
  }
ONCE atomics(void) { ATOMICS(signed char) ATOMICS(unsigned short) ATOMICS(int) ATOMICS(unsigned) ATOMICS(long) }

#define OVERFLOWS(type) \
  for (int shift = 0; shift < 64; shift += 9) { \
    type a = seed >> shift, b = (unsigned long)seed << shift, result; \
    put(__builtin_add_overflow(a, b, &result)), put(result); \
    put(__builtin_mul_overflow(a, b, &result)), put(result); \
    if (__builtin_sub_overflow(a, b, &result)) put(result); \
  }
ONCE overflows(void) { OVERFLOWS(short) OVERFLOWS(int) OVERFLOWS(unsigned) OVERFLOWS(long) OVERFLOWS(unsigned long) }

ONCE bits(void) {
  for (int n = 0; n < 60; n += 7) {
    unsigned long x = (unsigned long)seed >> n << n / 2;
    unsigned w = x | 0x100;
    put(__builtin_clzl(x)), put(__builtin_ctzl(x)), put(__builtin_popcountl(x)), put(__builtin_bswap64(x));
    put(__builtin_clz(w)), put(__builtin_ctz(w)), put(__builtin_popcount(w)), put(__builtin_bswap32(w));
    put(__builtin_bswap16(w)), put(__builtin_bitreverse64(x)), put(__builtin_bitreverse32(w));
    put(__builtin_rotateleft64(x, n)), put(__builtin_rotateright32(w, n)), put(__builtin_rotateleft32(w, 5));
  }
}

ONCE wide_integers(void) {
  for (int n = 1; n < 128; n += 21) {
    u128 a = (u128)seed * seed * seed, b = a >> n | 1;
    put_wide(a << n), put_wide((__int128)-a >> n), put_wide(a * b), put_wide(a / b), put_wide((__int128)-a % b);
    put(a < b), put((__int128)-a < (__int128)b), put_wide(a - b);
  }
}

#define FLOATS(type) \
  for (int i = 0; i < 6; i++) { \
    static volatile type values[] = {0, 1.5, -2.75, 3e9, 1e19, __builtin_nan("")}; \
    type a = values[i], b = values[three - 1]; \
    put(a < b), put(a <= b), put(a == b), put(a != b), put(!(a > b)), put(__builtin_islessgreater(a, b)); \
    put(__builtin_isunordered(a, b) ? seed : three); \
    if (a != a) continue; \
    put_double(a > b ? a * 0.1f : -b), put_double(__builtin_copysign(a, b)), put_double(a / b + 31); \
    if (a >= 0) put((unsigned long)a); \
    if (a >= 0 && a < 4e9) put((unsigned)a); \
    if (a < 2e9) put((int)a); \
    put_double((type)(-seed >> 11 * i)), put_double((type)((unsigned long)-seed >> 11 * i)); \
    put_double((type)(int)(seed >> i)), put_double((type)(unsigned)(seed >> i)); \
  }
ONCE floats(void) { FLOATS(float) FLOATS(double) }

ONCE dynamic_stack(void) {
  for (int size = 1; size < 200; size *= 5) {
    char bytes[size + three];
    _Alignas(64) char aligned[3];
    memset(bytes, size, sizeof bytes);
    char *volatile more = __builtin_alloca_with_align(size, 512), *volatile seen = aligned;
    put(bytes[size]), put((long)more % 64), put((long)seen % 64);
  }
  put(__builtin_frame_address(0) != 0), put(__builtin_return_address(0) != 0);
}

ONCE jumps(void) {
  static void *const labels[] = {&&even, &&odd};
  for (long i = three - 6; i < 24; i++) {
    switch (i) {
    case -2: put(1);
    case 0: put(2); break;
    case 1: case 2: put(3); break;
    case 3: put(seed); continue;
    case 5: put(three);
    case 6: put(6); break;
    case 8: put(i * seed); break;
    case 1000: put(9);
    }
    goto *labels[i & 1];
  even:
    put(10);
  odd:
    __asm__ volatile("" ::: "memory");
  }
}

extern int absent __attribute__((weak));
ONCE blocks(void) {
  static struct __attribute__((packed)) { char tag; long value; short tail[19]; } a = {1, 2, {3}}, b, *volatile p = &b;
  a.value = seed;
  *p = a;
  put(p->value), put(p->tail[0]), put(&absent == 0);
  __builtin_memmove(p->tail + 1, p->tail, 24);
  __builtin_memset(p, three, 11);
  put(p->value), put(p->tail[1]);
}

int main(void) {
  atomics(), overflows(), bits(), wide_integers(), floats(), dynamic_stack(), jumps(), blocks();
}
