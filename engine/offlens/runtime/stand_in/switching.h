/* Goes from one stack to another. A reduction does so ten million times, so `swapcontext`, a system call, is too slow. */
#pragma once

#ifdef __x86_64__
struct Resumption {
  void *code, *stack, *frame;
};

static inline void prepare(struct Resumption *resumption, void (*function)(void), char *stack, size_t bytes) {
  *resumption = (struct Resumption){(void *)function, stack + bytes - sizeof(void *), 0};
}

/* The compiler saves the other registers, since it is told that they change. */
static inline void switch_stacks(struct Resumption *from, struct Resumption *to) {
  __asm__ volatile("lea 1f(%%rip), %%rax; mov %%rax, (%0); mov %%rsp, 8(%0); mov %%rbp, 16(%0);"
                   "mov 8(%1), %%rsp; mov 16(%1), %%rbp; jmp *(%1); 1:"
                   : "+D"(from), "+S"(to)
                   :
                   : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1",
                     "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13",
                     "xmm14", "xmm15", "cc", "memory");
}
#else
#include <setjmp.h>
#include <ucontext.h>

struct Resumption {
  jmp_buf registers;
  ucontext_t *start; /* until it has first run */
};

static inline void prepare(struct Resumption *resumption, void (*function)(void), char *stack, size_t bytes) {
  static ucontext_t context; /* a stack is entered right after this */
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
  makecontext(resumption->start = &context, function, 0);
}

static void switch_stacks(struct Resumption *from, struct Resumption *to) {
  if (_setjmp(from->registers)) return;
  const ucontext_t *start = to->start;
  if (!start) _longjmp(to->registers, 1);
  to->start = 0;
  setcontext(start);
}
#endif
