extern "C" int printf(const char *, ...);
#define APART __attribute__((noinline))

struct Noisy {
  int id;
  ~Noisy() { printf("drop %d\n", id); }
};
struct Base { virtual int code() const { return 1; } virtual ~Base() { printf("~Base\n"); } };
struct Other { long padding = 5; };
struct Derived : Other, Base { int code() const override { return 2; } };
volatile int zero;

APART long raise(int kind) {
  if (kind == 1) throw 7;
  if (kind == 2) throw Derived();
  if (kind == 3) throw 2.5;
  if (kind == 4) throw "text";
  return kind + 100;
}

// Inline, so that the function and its table are in a group that the linker may discard.
inline APART long frames(int depth, int kind) {
  Noisy noisy{depth};
  return depth ? frames(depth - 1, kind) + 1 : raise(kind);
}

APART void rethrows(int kind) {
  try {
    frames(2, kind);
  } catch (const Base &base) {
    printf("base %d\n", base.code());
    throw;
  } catch (int number) {
    Noisy noisy{number};
    throw number + 1L;
  }
}

// The first and the last call have no landing pad, and must pass through.
APART void gaps(int first, int second, int third) {
  raise(first);
  try { raise(second); } catch (...) { printf("caught between\n"); }
  raise(third);
}

APART long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, int kind) {
  return raise(kind) + a + b + c + d + e + f + g + h + i + j + k;
}

// Values live into the landing pad, in registers and on the stack, past calls with stack arguments.
APART void survivors(int rounds) {
  long sum = zero, product = 1;
  double mean = zero;
  __int128 wide = 1000003 + zero;
  for (int round = 0; round < rounds; round++) {
    long stage = 1;
    try {
      sum += many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, round, round % 3 == 0);
      stage = 2, mean += 0.25, wide = wide * wide / (round + 3);
      product *= many(sum, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, round % 4) % 7 + 1;
      stage = 3;
    } catch (int) {
      sum += stage;
    } catch (Base &) {
      mean += stage;
    } catch (double thrown) {
      mean *= thrown;
    }
    printf("%ld %ld %ld %ld %d %d %d %ld %f\n", stage, sum, product, (long)wide, 1, 2, 3, sum, mean);
  }
}

APART void on_a_moving_stack(int size) {
  char *bytes = (char *)__builtin_alloca(size);
  alignas(64) volatile int aligned = 9;
  bytes[size - 1] = 3;
  try { many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, (long)bytes, 1); } catch (int) { printf("%d %d\n", bytes[size - 1], aligned); }
}

APART void only_numbers(int kind) throw(int, double) { frames(0, kind); }
namespace std { void (*set_unexpected(void (*)()) noexcept)(); void (*set_terminate(void (*)()) noexcept)(); }
extern "C" void exit(int);
APART void never(int kind) noexcept { raise(kind); }

int main() {
  for (int kind = 0; kind < 5; kind++) {
    try {
      Noisy noisy{10 + kind};
      rethrows(kind);
    } catch (Other &other) {
      printf("other %ld\n", other.padding);
    } catch (long number) {
      printf("long %ld\n", number);
    } catch (const char *text) {
      printf("%s\n", text);
    } catch (...) {
      printf("anything\n");
    }
  }
  for (int at = 0; at < 3; at++)
    try { gaps(at == 0, at == 1, at == 2); } catch (int) { printf("passed %d\n", at); }
  survivors(9);
  on_a_moving_stack(100 + zero);
  std::set_unexpected([] { printf("unexpected\n"); throw 8; });
  for (int kind = 3; kind < 5; kind++)
    try { only_numbers(kind); } catch (double) { printf("allowed\n"); } catch (int n) { printf("replaced by %d\n", n); }
  std::set_terminate([] { printf("terminate\n"); exit(0); });
  try { never(1); } catch (...) { printf("wrongly caught\n"); }
}
