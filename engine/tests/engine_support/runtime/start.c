/* The entry point and output of a program that has no C library. */
#include <stdarg.h>

int main(int, char **);

static long system_call(long number, long a, long b, long c) {
#if defined(__riscv)
  enum { WRITE = 64, EXIT = 93 };
  register long n __asm__("a7") = number ? WRITE : EXIT;
  register long r0 __asm__("a0") = a, r1 __asm__("a1") = b, r2 __asm__("a2") = c;
  __asm__ volatile("ecall" : "+r"(r0) : "r"(n), "r"(r1), "r"(r2) : "memory");
  return r0;
#elif defined(__aarch64__)
  enum { WRITE = 64, EXIT = 93 };
  register long n __asm__("x8") = number ? WRITE : EXIT;
  register long r0 __asm__("x0") = a, r1 __asm__("x1") = b, r2 __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(r0) : "r"(n), "r"(r1), "r"(r2) : "memory");
  return r0;
#elif defined(__mips__)
  enum { WRITE = 5001, EXIT = 5058 };
  register long n __asm__("$2") = number ? WRITE : EXIT;
  register long r0 __asm__("$4") = a, r1 __asm__("$5") = b, r2 __asm__("$6") = c;
  __asm__ volatile("syscall" : "+r"(n) : "r"(r0), "r"(r1), "r"(r2)
                   : "memory", "$1", "$3", "$7", "$8", "$9", "$10", "$11", "$12", "$13", "$14", "$15",
                     "$24", "$25");
  return n;
#else
  enum { WRITE = 1, EXIT = 60 };
  long n = number ? WRITE : EXIT;
  __asm__ volatile("syscall" : "+a"(n) : "D"(a), "S"(b), "d"(c) : "memory", "rcx", "r11");
  return n;
#endif
}

static char line[256];
static int filled;

int putchar(int c) {
  line[filled++] = c;
  if (c == '\n' || filled == sizeof line) {
    system_call(1, 1, (long)line, filled);
    filled = 0;
  }
  return c;
}

static void put_digits(unsigned long value, unsigned base) {
  if (value >= base) put_digits(value / base, base);
  putchar("0123456789ABCDEF"[value % base]);
}

/* Knows %s, and %d, %u and %X with any number of l's. */
int printf(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  for (; *format; format++) {
    if (*format != '%') {
      putchar(*format);
      continue;
    }
    int is_long = 0;
    while (*++format == 'l') is_long = 1;
    if (*format == 's') {
      for (const char *text = va_arg(arguments, char *); *text; text++) putchar(*text);
    } else if (*format == 'd') {
      long value = is_long ? va_arg(arguments, long) : va_arg(arguments, int);
      if (value < 0) putchar('-');
      put_digits(value < 0 ? -(unsigned long)value : value, 10);
    } else {
      put_digits(is_long ? va_arg(arguments, long) : va_arg(arguments, unsigned), *format == 'u' ? 10 : 16);
    }
  }
  va_end(arguments);
  return 0;
}

void put(unsigned long value) { printf("%lu\n", value); }

/* Prints lanes in hexadecimal. Lanes of floats are those with `infinity`, whose NaNs all print alike. */
void put_lanes(const char *label, const unsigned char *bytes, long lanes, long size, unsigned long infinity) {
  printf("%s:", label);
  for (; lanes--; bytes += size) {
    unsigned long value = 0;
    for (long i = size; i--;) value = value << 8 | bytes[i];
    int is_nan = infinity && (value & (infinity | (infinity - 1))) > infinity;
    printf(is_nan ? " nan" : " %lX", value);
  }
  putchar('\n');
}

void exit(int status) {
  for (;;) system_call(0, status, 0, 0);
}

void abort(void) { exit(134); }

#ifdef __mips_abicalls
/* Position-independent code expects its own address in $t9. */
__asm__(".globl _start\n_start: lui $25, %hi(begin)\ndaddiu $25, $25, %lo(begin)\njr $25\nnop");
#define _start begin
#endif
#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
  static char *arguments[] = {"program", 0};
  exit(main(1, arguments));
}
