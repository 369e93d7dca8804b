void put(long);
volatile long seven = 7, three = 3;
long cells[4] = {10, 20, 30, 40};

#if defined __x86_64__
#define MOVE "mov %1, %0"
#define ADD(d, s) "add " s ", " d
#define ADD_IMMEDIATE "add %1, %0"
#define LOAD "mov %1, %0"
#define STORE "mov %1, %0"
#define FLOAT "x"
#define FLOAT_ADD "addsd %1, %0"
#define FIXED "rbx"
#define SET_FIXED "mov $99, %%rbx"
#define JUMP_IF_ZERO(x, label) "test " x ", " x "\n\tjz " label
#elif defined __aarch64__
#define MOVE "mov %0, %1"
#define ADD(d, s) "add " d ", " d ", " s
#define ADD_IMMEDIATE "add %0, %0, %1"
#define LOAD "ldr %0, %1"
#define STORE "str %1, %0"
#define FLOAT "w"
#define FLOAT_ADD "fadd %d0, %d0, %d1"
#define FIXED "x20"
#define SET_FIXED "mov x20, 99"
#define JUMP_IF_ZERO(x, label) "cbz " x ", " label
#elif defined __riscv
#define MOVE "mv %0, %1"
#define ADD(d, s) "add " d ", " d ", " s
#define ADD_IMMEDIATE "addi %0, %0, %1"
#define LOAD "ld %0, %1"
#define STORE "sd %1, %0"
#define FLOAT "f"
#define FLOAT_ADD "fadd.d %0, %0, %1"
#define FIXED "s1"
#define SET_FIXED "li s1, 99"
#define JUMP_IF_ZERO(x, label) "beqz " x ", " label
#else
#define MOVE "move %0, %1"
#define ADD(d, s) "daddu " d ", " d ", " s
#define ADD_IMMEDIATE "daddiu %0, %0, %1"
#define LOAD "ld %0, %1"
#define STORE "sd %1, %0"
#define FLOAT "f"
#define FLOAT_ADD "add.d %0, %0, %1"
#define FIXED "$16"
#define SET_FIXED "li $16, 99"
#define JUMP_IF_ZERO(x, label) "beqz " x ", " label
#endif

__attribute__((noinline)) void clobbers(void) { __asm__ volatile(SET_FIXED ::: FIXED); }

__attribute__((noinline)) long jumps(long test, long value) {
  long way = 1;
  __asm__ goto(JUMP_IF_ZERO("%0", "%l1") : : "r"(test) : "cc" : first);
  way = 2;
first:
  __asm__ goto(ADD("%0", "%1") "\n\t" JUMP_IF_ZERO("%0", "%l[second]") : "+r"(value) : "r"(way) : "cc" : second);
  return value * 10;
second:
  return value + way + 1000;
}

__attribute__((noinline)) long jumps_with_a_fixed_output(long test) {
  register long fixed __asm__(FIXED);
  __asm__ goto(SET_FIXED "\n\t" JUMP_IF_ZERO("%1", "%l2") : "=&r"(fixed) : "r"(test) : "cc" : taken);
  return fixed + 1;
taken:
  return fixed + 2;
}

void own_constraints(void) {
  long a = seven, b = three;
  int flag;
#if defined __x86_64__
  unsigned long low, high;
  __asm__("mulq %3" : "=a"(low), "=d"(high) : "0"(-a), "rm"(b) : "cc");
  put(low), put(high);
  __asm__("cmp %2, %1" : "=@ccg"(flag) : "r"(a), "ri"(b));
  put(flag);
  __asm__("add %1, %0" : "=&a"(low) : "a"(a));
  put(low);
  unsigned char byte = 1;
  __asm__ volatile("lock xaddb %0, %1" : "+q"(byte), "+m"(*(char *)&cells[b]) : : "memory");
  put(byte), put(cells[3]);
  __asm__("movb %h1, %b0" : "=Q"(byte) : "Q"((short)(a << 8)));
  put(byte);
  __asm__("addq %1, %0" : "+rm"(cells[0]) : "e"(-5L));
  put(cells[0]);
  long double x = a * a;
  __asm__("fsqrt" : "+t"(x));
  put(x);
  char from[8] = "abcdefg", to[8], *source = from, *destination = to;
  long count = 8;
  __asm__ volatile("rep movsb" : "+S"(source), "+D"(destination), "+c"(count) : : "memory");
  put(to[6] + count);
  __asm__("lea %c1(%%rip), %0" : "=r"(source) : "i"(&"static text"[2]));
  put(*source);
#elif defined __aarch64__
  __asm__("cmp %1, %2" : "=@ccgt"(flag) : "r"(a), "r"(b));
  put(flag);
  __asm__("and %w0, %w1, %2" : "=r"(flag) : "r"((int)a), "K"(6));
  put(flag);
  __asm__ volatile("stlr %x1, %0" : "=Q"(cells[0]) : "rZ"(0L));
  put(cells[0]);
  typedef int Words __attribute__((vector_size(16)));
  Words words = {1, 2, 3, a};
  __asm__("mul %0.4s, %0.4s, %1.s[3]" : "+w"(words) : "x"(words));
  put(words[2]);
#elif defined __riscv
  __asm__ volatile("amoadd.d %0, %z2, %1" : "=r"(a), "+A"(cells[0]) : "rJ"(b));
  put(a), put(cells[0]);
#else
  __asm__("sltu %0, %z1, %2" : "=d"(flag) : "Jr"(0), "r"(a));
  put(flag);
  __asm__("ld %0, %1" : "=r"(a) : "ZC"(cells[b]));
  put(a);
#endif
}

int main() {
  long a = seven, b = three, c;
  __asm__(MOVE "\n\t" ADD("%0", "%2") : "=&r"(c) : "r"(a), "r"(b));
  put(c);
  __asm__(ADD("%0", "%1") : "+r"(c) : "r"(a));
  put(c);
  __asm__(ADD_IMMEDIATE : "+r"(c) : "I"(12));
  put(c);
  __asm__(LOAD : "=r"(c) : "m"(cells[b]));
  __asm__(STORE : "=m"(cells[1]) : "r"(c));
  put(cells[1]);
  double x = a, y = b;
  __asm__(FLOAT_ADD : "+" FLOAT(x) : FLOAT(y));
  put(x);
  register long fixed __asm__(FIXED) = a;
  __asm__(ADD("%0", "%1") : "+r"(fixed) : "r"(b));
  put(fixed);
  __asm__(ADD("%0", "%1") "\n\t" ADD("%0", "%1") : "+&r"(fixed) : "r"(a));
  cells[2] = fixed;
  clobbers();
  put(a), put(b);
  for (long test = 0; test < 2; test++)
    put(jumps(test, -1)), put(jumps(test, -2)), put(jumps_with_a_fixed_output(test));
  own_constraints();
  put(cells[2]);
}
